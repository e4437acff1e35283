-- canary_epoch of any value, whose text is $1 and whose type is $2.
canary_noted_time($1, $2)::float8 / 1000000

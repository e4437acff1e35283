-- canary_iso of any value, whose text is $1 and whose type is $2.
canary_print_time(canary_noted_time($1, $2))

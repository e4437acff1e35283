-- canary_epoch of the timestamp $1, or else $2.
coalesce(date_part('epoch', $1), $2)

-- $1 if it is above $2 and below $3, and otherwise NULL. It is evaluated once.
nullif(nullif(least(greatest($1, $2), $3), $2), $3)

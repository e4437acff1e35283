-- Raises an error that quotes $1, unless $2 is NULL. Unlike a bad cast, it is never folded into the plan, and shows no data.
current_setting($1 || left($2::text, 0))::int4

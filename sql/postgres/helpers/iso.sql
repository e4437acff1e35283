-- canary_iso of the timestamp $1, or else $2.
coalesce(rtrim(rtrim(to_char($1, 'YYYY-MM-DD"T"HH24:MI:SS.US'), '0'), '.') || 'Z', $2)

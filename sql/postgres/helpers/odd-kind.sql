-- OddTimes::of, for a value whose text is $1 and whose type is $2.
CASE WHEN $2 = ANY ('{bytea,float4,float8,numeric}'::regtype[]) THEN 1
     WHEN $1 ~* ('^' || canary_space() || '*"*infinity"*' || canary_space() || '*$') THEN 2
     WHEN $1 ~* ('^' || canary_space() || '*"*-infinity"*' || canary_space() || '*$') THEN 4
     ELSE 1 END

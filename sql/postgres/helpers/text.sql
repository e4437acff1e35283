-- The text that a helper reads in $1, which may be of any type. $2 is that text for the types whose cast gives another.
(CASE WHEN pg_typeof($1) = ANY ('{bytea,float4,float8,inet,date,timestamp,timestamptz}'::regtype[]) THEN $2
      ELSE $1::text END) COLLATE "C"

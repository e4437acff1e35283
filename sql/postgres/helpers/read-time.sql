-- Instant::from_value, in microseconds, for a value whose text is $1 and whose type is $2.
(SELECT coalesce(
            CASE WHEN $2 <> ALL ('{int2,int4,int8,oid,float4,float8,numeric}'::regtype[]) THEN canary_read_iso(bare.text) END,
            canary_read_count(bare.text, $2 = ANY ('{float4,float8}'::regtype[])),
            CASE WHEN bare.text ~ '[0-9]{4}' THEN canary_read_printed(bare.text) END,
            -- Instant::parse_plain
            (SELECT coalesce(canary_read_iso(replace(replace(replace(plain.text, ' +', '+'), ' -', '-'), ' Z', 'Z')),
                             canary_between(canary_rounded(plain.seconds * 1000000), -377705023201000001, 253402207201000000))
             FROM (SELECT unzoned.text, canary_read_real(unzoned.text) AS seconds
                   FROM (SELECT canary_trimmed(regexp_replace(canary_trimmed(bare.text), '(?:UTC|GMT)$', '')) AS text OFFSET 0) AS unzoned
                   OFFSET 0) AS plain))
 FROM (SELECT btrim(canary_trimmed($1), '"') AS text WHERE $1 ~ '[0-9]' OFFSET 0) AS bare)

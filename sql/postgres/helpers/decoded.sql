-- The bytes $1 as UTF-8, with the hex $2 in place of each broken sequence. No text can hold a NUL, so it becomes U+0001.
(SELECT convert_from(decode(coalesce(
            string_agg(CASE WHEN sequence.whole[1] = '00' THEN '01' ELSE coalesce(sequence.whole[1], $2) END, '' ORDER BY sequence.place),
            ''), 'hex'), 'UTF8')
 FROM regexp_matches(encode($1, 'hex'),
          '([0-7].|(?:c[2-9a-f]|d.|e0[ab].|e[1-9a-cef][89ab].|ed[89].|(?:f0[9ab].|f[1-3][89ab].|f48.)[89ab].)[89ab].)'
          || '|e0[ab].|e[1-9a-cef][89ab].|ed[89].|(?:f0[9ab].|f[1-3][89ab].|f48.)(?:[89ab].)?|..', 'g')
      WITH ORDINALITY AS sequence (whole, place))

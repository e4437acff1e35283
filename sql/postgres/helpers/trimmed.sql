-- The text $1 without white space at its ends.
regexp_replace($1, '^' || canary_space() || '+|' || canary_space() || '+$', '', 'g')

-- $2 if the characters of the text $1 have their numbers from Unicode, and otherwise $3.
CASE WHEN getdatabaseencoding() = ANY ('{UTF8,LATIN1}'::name[]) OR $1 !~ '[^\u0001-\u007f]' THEN $2 ELSE $3 END

-- The text that the query $1 gives in hex, in its column `hex`. It takes the place of a subquery where none can stand.
convert_from(decode(substring(query_to_xml($1, false, true, '')::text, '<hex>([0-9a-f]*)</hex>'), 'hex'), 'UTF8')

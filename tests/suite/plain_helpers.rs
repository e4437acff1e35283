//! Holds the helpers' plain SQL forms to the Rust ones, on seeded input of which much is malformed.

use canary_core::base::time::{Instant, OddTimes};
use canary_core::client::{plain_forms, query_with_helpers};
use canary_core::engine::Row;
use canary_core::engine::helpers::HELPERS;
use canary_core::{Session, Value, api::postgres_values};
use canary_pg_client::{Home, Plain};
use canary_tests::{Conn, Db, Engine, Failure, json, literal};
use fastrand::Rng;
use postgres::types::Type;

const NOW: &str = "2026-03-10T11:59:00.123457Z";

/// Settings that must change nothing, with `pg_catalog` behind a schema that has stand-ins for its own.
const AWKWARD_SESSION: &str = "
    SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'SQL, DMY'; SET IntervalStyle = 'sql_standard';
    SET bytea_output = 'escape'; SET extra_float_digits = -3; SET jit = off;
    CREATE FUNCTION public.date_part(text, timestamp) RETURNS float8 LANGUAGE sql RETURN 0;
    CREATE FUNCTION public.never(text, text) RETURNS bool LANGUAGE sql RETURN false;
    CREATE OPERATOR public.~ (LEFTARG = text, RIGHTARG = text, FUNCTION = public.never);
    SET search_path = public, pg_catalog; SET default_transaction_read_only = on";

/// [`Conn::try_rows`], for SQL that may be a query with helpers outside any check.
pub fn rows_with_helpers(conn: &mut Conn, sql: &str) -> Result<Vec<Vec<String>>, Failure> {
    let mut outside_strings = sql.split('\'').step_by(2);
    let has_helper = outside_strings.any(|code| HELPERS.iter().any(|helper| code.contains(helper.name)));
    let (Conn::Plain(connection), true) = (&mut *conn, has_helper) else { return conn.try_rows(sql) };
    let cell = |value: &Value| match value {
        Value::Bool(truth) => u8::from(*truth).to_string(),
        other => other.text().unwrap_or("NULL".into()).into(),
    };
    let mut rows = Vec::new();
    let mut collect = |row: &dyn Row| row.values().map(|values| rows.push(values.iter().map(cell).collect()));
    Plain::serve(connection, Home::StateSchema, |db| query_with_helpers(db, sql, &mut collect))?;
    Ok(rows)
}

/// Likewise for [`Conn::text`].
pub fn text_with_helpers(conn: &mut Conn, sql: &str) -> String {
    rows_with_helpers(conn, sql).unwrap().iter().map(|row| row.join(" ")).collect::<Vec<_>>().join(", ")
}

fn connect() -> Conn {
    Db::new(Engine::Postgres).with(AWKWARD_SESSION)
}

fn seeded() -> Rng {
    Rng::with_seed(canary_tests::setting("CANARY_TEST_SEED").unwrap_or(1))
}

fn now() -> Instant {
    Instant::parse(NOW).unwrap()
}

/// A value as Postgres reads it, and as the extension hands it to a helper.
struct Sample {
    input: String,
    value: Value,
}

fn texts(texts: impl IntoIterator<Item = String>) -> Vec<Sample> {
    texts.into_iter().map(|text| Sample { value: text.as_str().into(), input: text }).collect()
}

#[derive(Debug, PartialEq)]
struct Outcome {
    value: Value,
    odd_times: OddTimes,
}

fn in_rust(helper: &str, value: &Value, second: Option<&str>) -> Outcome {
    let session = Session::adopt(&json!({ "now": NOW, "facts": {} }).to_string());
    let arguments: Vec<_> = [value.clone()].into_iter().chain(second.map(Value::from)).collect();
    let value =
        HELPERS.iter().find(|known| known.name == helper).unwrap().call(&session, &arguments).unwrap();
    Outcome { value, odd_times: session.take_odd_times() }
}

fn first_column(row: &postgres::Row) -> Value {
    match *row.columns()[0].type_() {
        Type::FLOAT8 => row.get::<_, Option<f64>>(0).into(),
        Type::BOOL => row.get::<_, Option<bool>>(0).into(),
        Type::TEXT => row.get::<_, Option<String>>(0).into(),
        ref other => panic!("no helper gives {other}"),
    }
}

/// Compares both forms with the helper. Returns for how many samples the quick one didn't give up.
fn compare(conn: &mut Conn, helper: &str, second: Option<&str>, kind: &str, samples: &[Sample]) -> usize {
    let rest = second.map_or(String::new(), |second| format!(", {}", literal(second)));
    let sql = format!(
        "SELECT {helper}(v{rest}) FROM (SELECT input::{kind} AS v FROM unnest($1::text[]) AS input OFFSET 0) AS given"
    );
    let forms = plain_forms(&sql, now()).unwrap();
    let inputs: Vec<_> = samples.iter().map(|sample| sample.input.as_str()).collect();
    let expected: Vec<_> = samples.iter().map(|sample| in_rust(helper, &sample.value, second)).collect();
    let about = |position: usize| format!("{helper}({:?}::{kind}{rest})", inputs[position]);

    // Each row takes its own note, and clears it.
    let noted = format!(
        "SELECT *, current_setting('canary.odd_times')::int, set_config('canary.odd_times', '0', true)
         FROM ({} OFFSET 0) AS results",
        forms.thorough
    );
    let mut transaction = conn.raw_postgres().transaction().unwrap();
    transaction.batch_execute(forms.setup).unwrap();
    let rows = transaction.query(&noted, &[&inputs]).unwrap_or_else(|error| panic!("{sql}: {error:?}"));
    transaction.rollback().unwrap();
    assert_eq!(rows.len(), samples.len());
    for (position, row) in rows.iter().enumerate() {
        let outcome = Outcome { value: first_column(row), odd_times: OddTimes(row.get::<_, i32>(1) as u8) };
        assert_eq!(outcome, expected[position], "{}", about(position));
    }

    let client = conn.raw_postgres();
    let quick = client.prepare(&forms.quick).unwrap();
    let mut answered = 0;
    for (position, input) in inputs.iter().enumerate() {
        match client.query_one(&quick, &[&[input].as_slice()]) {
            Ok(row) => {
                let outcome = Outcome { value: first_column(&row), odd_times: OddTimes::NONE };
                assert_eq!(outcome, expected[position], "quickly, {}", about(position));
                answered += 1;
            }
            Err(error) => {
                let code = error.code().unwrap().code();
                assert!(["42704", "22008", "22P02"].contains(&code), "{}: {error:?}", about(position));
            }
        }
    }
    answered
}

/// One of the choices, which have `|` between them.
fn one_of(rng: &mut Rng, choices: &'static str) -> &'static str {
    rng.choice(choices.split('|').collect::<Vec<_>>()).unwrap()
}

fn one_of_each(rng: &mut Rng, parts: &[&'static str]) -> String {
    parts.iter().map(|choices| one_of(rng, choices)).collect()
}

/// Leaves most texts alone, and adds, drops or changes a character in the others.
fn damaged(rng: &mut Rng, text: String, alphabet: &str) -> String {
    let mut characters: Vec<_> = text.chars().collect();
    while rng.u8(..4) == 0 {
        let start = rng.usize(..=characters.len());
        let end = (start + rng.usize(..2)).min(characters.len());
        let added = rng.choice(alphabet.chars().collect::<Vec<_>>()).filter(|_| rng.u8(..3) > 0);
        characters.splice(start..end, added);
    }
    characters.into_iter().collect()
}

fn count(rng: &mut Rng) -> String {
    const EDGES: &str = "0|253402300799|253402300800|253402300799999|253402300800000|253402300800000000|\
        377705023201|377705023202|20260310|20260310115900|20260310115900123|20261310115900|9223372036854775807|\
        9223372036854775808|1773143940|1773143940250|1773143940250001|3999999999|0001773143940";
    let digits = match rng.bool() {
        true => one_of(rng, EDGES).into(),
        false => (rng.u64(..) >> rng.u32(..64)).to_string(),
    };
    let fraction =
        if rng.u8(..3) == 0 { format!(".{}", rng.u32(..) >> rng.u32(..32)) } else { String::new() };
    format!("{}{digits}{fraction}", one_of(rng, "||||-"))
}

fn time_text(rng: &mut Rng) -> String {
    const DATE: &str = "2026-03-10|2026-03-10|2026-03-10|2024-02-29|2026-02-29|2100-02-29|2026-04-31|2026-12-31|\
        1969-12-31|0000-01-01|9999-12-31|9999-12-30|20260310|2026/03/10|-000043-03-15|+002026-03-10|-009999-01-02";
    const CLOCK: &str = "11:59:00|11:59:00|23:59:59.999999|00:00:00.5|12:00:00.1234567|11:59:00,123456789|\
        23:59:60|24:00:00|11:59|1:05|11|115900.5|1159|12:05:00.0000000001";
    const ZONE: &str = "|||Z|Z|z|+01:00|-0330|+14|-00:00|+25:59:59|+01:00:00.5| +0100| UTC| GMT|CET| CST| Z|\
        [UTC]|Z[UTC]|+01:00[Europe/Paris]|+01[!+01:00][u-ca=iso8601]|[u-ca=x]|Z[!a=b]| +0100 CET m=+0.003|\
        \x20-0300 -03| +0300 UTC+3| GMT+1| GMT+0100 (CET)| (CET)| PM| am| +01 +02| m=inf| PDT ,";
    let text = match rng.u8(..10) {
        0..=4 => one_of_each(rng, &[DATE, "T|T|T| | |t", CLOCK, ZONE]),
        5 => one_of_each(rng, &[DATE, "||| UTC|[a=b]|,"]),
        6 | 7 => {
            let before = "|Tue |Tue, |tuesday |Wed ";
            let date = "Mar 10|10 March|MAR 10,|Feb 30|May 1|Mar";
            one_of_each(rng, &[before, date, " 2026 | 2026, | 2026\u{202f}| ", CLOCK, ZONE, "||| 2026"])
        }
        8 => count(rng) + one_of(rng, "|||||e3|E-2|e400|e-400|e99999999999999999999|.| UTC"),
        _ => {
            one_of(rng, "infinity|-Infinity|INFINITY|+infinity|inf|NaN||now|epoch|.5|+5|\" 5\"|0e999").into()
        }
    };
    let around = one_of(rng, "||||||||\"| |\u{a0}");
    damaged(rng, format!("{around}{text}{around}"), "0123456789-+:., TZ[]()/é\n")
}

#[test]
fn times_in_text_are_read_alike() {
    let mut conn = connect();
    let mut rng = seeded();
    for helper in ["canary_epoch", "canary_age", "canary_iso"] {
        let samples = texts((0..1500).map(|_| time_text(&mut rng)));
        compare(&mut conn, helper, None, "text", &samples);
    }
}

#[test]
fn no_character_passes_for_a_digit_of_a_time() {
    let mut changed = Vec::new();
    for sound in ["2026-12-30T21:59:00Z", "2026-02-20 14:00:50.123456"] {
        for position in 0..sound.len() {
            for character in "02469:;?-.TZ ".chars() {
                changed.push(format!("{}{character}{}", &sound[..position], &sound[position + 1..]));
            }
        }
    }
    changed.push("2026-12-30T24:00:00Z".into());
    compare(&mut connect(), "canary_epoch", None, "text", &texts(changed));
}

/// For each type, some values of it.
fn typed_samples(rng: &mut Rng) -> Vec<(&'static str, Vec<Sample>)> {
    let sample = |input: &str, value: Value| Sample { input: input.into(), value };
    let counts: Vec<_> = (0..150).map(|_| count(rng)).collect();
    let mut floats: Vec<_> = counts.iter().map(|count| count.parse::<f64>().unwrap()).collect();
    floats.extend([f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e-7, 1e23, 1e30, 1773143940.0000005]);
    let reals = [0.1, -2.5, 1e-7, 1_773_144_000.0, 1_773_143_940.0, 1e30, f32::MAX];
    let decimals = counts.iter().filter(|count| !count.trim_start_matches('-').starts_with('0'));

    let mut timestamps = vec![
        sample("infinity", "infinity".into()),
        sample("-infinity", "-infinity".into()),
        sample("0044-03-15 12:00:00+00 BC", "-000043-03-15T12:00:00Z".into()),
        sample("0001-01-01 00:00:00+00", "0001-01-01T00:00:00Z".into()),
        sample("9999-12-31 23:59:59.999999+00", "9999-12-31T23:59:59.999999Z".into()),
    ];
    let mut dates = vec![sample("infinity", "infinity".into()), sample("0001-02-29 BC", "0000-02-29".into())];
    for _ in 0..40 {
        let text = postgres_values::timestamp(rng.i64(-6 << 53..27 << 53) >> rng.u32(..8)).unwrap();
        timestamps.push(sample(&text, text.as_str().into()));
        dates.push(sample(&text[..10], text[..10].into()));
    }
    dates.push(sample("5874897-12-31", "31/12/5874897".into()));
    let copied = timestamps.iter().map(|known| sample(&known.input, known.value.clone())).collect();

    let mut blobs = vec![b"2026-03-10".to_vec(), b"infinity".into(), b"\"\xff\"".into(), "[\"é😀\"]".into()];
    let byte = |rng: &mut Rng| rng.choice(*b"1\"\x80\x90\xa0\xbf\xc2\xe0\xe1\xed\xf0\xf4\xff").unwrap();
    blobs.extend((0..60).map(|_| (0..rng.usize(..6)).map(|_| byte(rng)).collect()));
    let blob = |bytes: Vec<u8>| sample(&Value::Blob(bytes.clone()).text().unwrap(), Value::Blob(bytes));

    let integers = counts.iter().filter_map(|count| Some(sample(count, Value::Int(count.parse().ok()?))));
    vec![
        ("int8", integers.collect()),
        (
            "int4",
            vec![sample("20260310", Value::Int(20_260_310)), sample("1773143940", Value::Int(1_773_143_940))],
        ),
        ("numeric", decimals.map(|count| sample(count, Value::Decimal(count.clone()))).collect()),
        ("float8", floats.iter().map(|float| sample(&format!("{float:e}"), Value::Real(*float))).collect()),
        ("float4", reals.map(|real| sample(&format!("{real:e}"), postgres_values::real(real))).into()),
        ("timestamptz", timestamps),
        ("timestamp", copied),
        ("date", dates),
        ("bytea", blobs.into_iter().map(blob).collect()),
        ("bool", vec![sample("t", true.into())]),
        ("char(12)", vec![sample("2026-03-10", "2026-03-10".into())]),
        ("jsonb", vec![sample("\"2026-03-10\"", Value::Json("\"2026-03-10\"".into()))]),
        ("inet", vec![sample("10.0.0.1", "10.0.0.1".into())]),
        ("int4[]", vec![sample("{}", "{}".into())]),
        ("information_schema.cardinal_number", vec![sample("20260310", Value::Int(20_260_310))]),
    ]
}

#[test]
fn every_type_is_read_alike() {
    let mut conn = connect();
    for (kind, mut samples) in typed_samples(&mut seeded()) {
        for helper in ["canary_epoch", "canary_age", "canary_iso", "canary_json_valid"] {
            compare(&mut conn, helper, None, kind, &samples);
        }
        // Postgres and Rust may print a float that needs all its digits with different last ones.
        samples.retain(|sample| kind != "float8" || sample.input.len() < 18);
        // This gives back the very text that was read.
        compare(&mut conn, "canary_json_remove", Some("$.absent"), kind, &samples);
        compare(&mut conn, "canary_match", Some(r"^\d+$|Z$|^true"), kind, &samples);
    }
}

#[test]
fn usual_values_need_only_the_quick_form() {
    let mut conn = connect();
    let usual = "2026-03-10|2024-02-29 11:59:00|2026-03-10T11:59:00.5Z|2026-03-10T11:59:00.123456789+01:00|\
                 2026-03-10 11:59:00 UTC|9999-12-31T23:59:59Z|1773143940|1773143940250|1773143940.25";
    let samples = texts(usual.split('|').map(String::from));
    assert_eq!(compare(&mut conn, "canary_age", None, "text", &samples), samples.len());
    assert_eq!(compare(&mut conn, "canary_age", None, "timestamptz", &texts([NOW.into()])), 1);
    assert_eq!(compare(&mut conn, "canary_json_valid", None, "text", &texts([r#"{"a": [1]}"#.into()])), 1);
}

fn json_text(rng: &mut Rng, depth: u8) -> String {
    const KEYS: &str = r#""a"|"a"|"b"|"\u0061"|"a.b"|"~t\\"|"é\/"|"\u00E9/"|"\ud800"|"\u0000"|"""#;
    const SCALARS: &str =
        r#"1|-0|1.50|1e999|2E-3|true|false|null|"x"|"\"\\"|"~q\n"|"\udc00"|"\u0000"|"]}😀""#;
    let kind = if depth == 0 { 0 } else { rng.u8(..5) };
    let mut items = Vec::new();
    for _ in 0..if kind == 0 { 0 } else { rng.usize(..4) } {
        let key = if kind > 2 { one_of_each(rng, &["| ", KEYS, ":| :"]) } else { String::new() };
        items.push(key + &json_text(rng, depth - 1));
    }
    let value = match kind {
        0 => one_of(rng, SCALARS).into(),
        1 | 2 => format!("[{}]", items.join(",")),
        _ => format!("{{{}}}", items.join(",")),
    };
    format!("{}{value}{}", one_of(rng, "||| |\n"), one_of(rng, "|||| |\t\r"))
}

fn documents(rng: &mut Rng, how_many: usize) -> Vec<Sample> {
    texts((0..how_many).map(|_| {
        let sound = json_text(rng, 3);
        damaged(rng, sound, "{}[]\",:\\01.eu- \n\u{1}\u{2}\u{c}\u{7f}")
    }))
}

#[test]
fn json_is_judged_and_edited_alike() {
    let mut conn = connect();
    let mut rng = seeded();
    let mut samples = documents(&mut rng, 1500);
    samples.extend(texts(["[".repeat(300) + &"]".repeat(300), "[".repeat(300)]));
    compare(&mut conn, "canary_json_valid", None, "text", &samples);
    for path in
        ["$.a", "$[1]", "$[*]", "$.a.b", "$[*].a", "$.a[0][*]", r#"$."a.b""#, r"$.~t\", "$.é/", r#"$."""#]
    {
        compare(&mut conn, "canary_json_remove", Some(path), "text", &documents(&mut rng, 150));
    }
}

fn pattern(rng: &mut Rng, depth: u8) -> String {
    const ATOMS: &str = r"a|a|b|ab|k|é|_|%|\\|\.|\n|\x00|😀|.|(?s:.)|[^a]|[a-c]|[a&&b]|\d|\s|\S|[[:alpha:]]|(?i:k)|(?i:É)|^|$|(?m:^)|(?m:$)|(?mR:^)|(?mR:$)|(?-u:\b)|(?-u:\w)|()";
    let mut parts = Vec::new();
    for _ in 0..rng.usize(1..4) {
        let atom = match rng.u8(..5) {
            0 if depth > 0 => format!("({}|{})", pattern(rng, depth - 1), pattern(rng, depth - 1)),
            _ => one_of(rng, ATOMS).into(),
        };
        parts.push(atom + one_of(rng, "|||||*|+|?|*?|{2}|{1,2}"));
    }
    parts.concat()
}

#[test]
fn patterns_match_alike() {
    let mut conn = connect();
    let mut rng = seeded();
    let chosen = r"\bk \w\b a\B ^\W \b{start}a a\b{end} \b{start-half}a b\b{end-half} (?-u:\B)a ^a{256,300}$ ^a{260,}$ ***";
    let mut patterns: Vec<_> = chosen.split(' ').map(|pattern| pattern.replace("***", r"\*\*\*=")).collect();
    patterns.extend((0..150).map(|_| pattern(&mut rng, 2)));
    for pattern in patterns {
        let piece = |rng: &mut Rng| one_of(rng, "a|a|b|ab|k|K|\u{212a}|é|É|_|%|\\|.|\n|\r| |\u{a0}|٣|7|😀");
        let mut subjects: Vec<String> =
            (0..25).map(|_| (0..rng.usize(..5)).map(|_| piece(&mut rng)).collect()).collect();
        subjects.extend([255, 256, 300, 301].map(|length| "a".repeat(length)));
        let samples = texts(subjects);
        assert_eq!(compare(&mut conn, "canary_match", Some(&pattern), "text", &samples), samples.len());
    }
}

/// The column names and the rows that the thorough form gives. The quick one must at least be valid.
fn answer(conn: &mut Conn, sql: &str) -> (String, String) {
    let forms = plain_forms(sql, now()).unwrap();
    let quick = conn.raw_postgres().prepare(&forms.quick).unwrap_or_else(|error| panic!("{sql}: {error:?}"));
    let names: Vec<_> = quick.columns().iter().map(|column| column.name()).collect();
    conn.exec(&format!("BEGIN; {}", forms.setup));
    let rows = conn.text(&forms.thorough);
    conn.exec("ROLLBACK");
    (names.join(" "), rows)
}

#[test]
fn a_call_can_stand_wherever_an_expression_can() {
    let mut conn = connect();
    let with =
        "WITH given (text, n) AS (VALUES ('Jan 1 1970 0:00:05', 1), ('Jan 1 1970 0:00:05', 2), ('soon', 3))";
    for (query, names, rows) in [
        (
            "SELECT canary_epoch(text), count(*) FROM given GROUP BY canary_epoch(given.text) ORDER BY 1",
            "canary_epoch count",
            "5 2, NULL 1",
        ),
        (
            "SELECT canary_epoch(lower(text)) FROM given GROUP BY lower(text) ORDER BY canary_epoch",
            "canary_epoch",
            "5, NULL",
        ),
        (
            "SELECT lower(text) AS l, canary_epoch(lower(text)) AS e FROM given GROUP BY l HAVING count(*) = 1",
            "l e",
            "soon NULL",
        ),
        (
            "SELECT canary_iso(canary_epoch(text)) FROM given GROUP BY canary_epoch(text) ORDER BY 1",
            "canary_iso",
            "1970-01-01T00:00:05Z, NULL",
        ),
        (
            "SELECT canary_epoch(min(text)) AS a, canary_epoch(count(*)) AS b, max(canary_epoch(n)) FROM given",
            "a b max",
            "5 3 3",
        ),
        ("SELECT canary_epoch(lag(text) OVER (ORDER BY n))::int FROM given", "canary_epoch", "NULL, 5, 5"),
        (
            "SELECT canary_json_remove(json_agg(n) OVER (), '$[0]') FROM given LIMIT 1",
            "canary_json_remove",
            "[2,3]",
        ),
        (
            "SELECT DISTINCT canary_epoch(text) FROM given ORDER BY canary_epoch(text)",
            "canary_epoch",
            "5, NULL",
        ),
        ("SELECT * FROM canary_epoch(7), canary_iso('x') AS other", "canary_epoch other", "7 NULL"),
        (
            "SELECT CASE WHEN false THEN 0 ELSE canary_epoch((SELECT canary_epoch(2))) END",
            "canary_epoch",
            "2",
        ),
        ("SELECT canary_match(regex => '^s', subject => text)::int AS m FROM given", "m", "0, 0, 1"),
        ("SELECT canary_epoch(text COLLATE \"POSIX\") AS e FROM given WHERE n = 1", "e", "5"),
        (
            "SELECT canary_age(NULL) AS a, canary_epoch('2026-02-30') AS b, canary_json_valid('{]}')::int AS c",
            "a b c",
            "NULL NULL 0",
        ),
        (
            "SELECT canary_iso(canary_now() - 60) AS a, canary_fact_source('x') ORDER BY canary_now()",
            "a canary_fact_source",
            "2026-03-10T11:58:00.123457Z NULL",
        ),
    ] {
        assert_eq!(answer(&mut conn, &format!("{with} {query}")), (names.into(), rows.into()), "{query}");
    }
}

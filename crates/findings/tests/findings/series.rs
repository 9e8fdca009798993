use std::collections::BTreeMap;
use std::io::Cursor;

use jiff::Timestamp;
use scanmill_findings::series::{Limits, RecordReader, Run, join};
use serde_json::{Value, json};

/// A finding's name, and the days on which it was first seen, last seen and fixed.
type Row = (String, i64, i64, Option<i64>);

const DAY: i64 = 86_400;

fn day(number: i64) -> Timestamp {
    Timestamp::from_second(number * DAY).unwrap()
}

fn run(number: i64) -> Run {
    Run { uid: number.to_string(), time: day(number), is_whole: true, forgets_before: Timestamp::MIN }
}

#[derive(Default)]
struct Record(Option<Vec<u8>>);

impl Record {
    /// Each letter is a finding, and `?` is a gap.
    fn join(&mut self, run: &Run, names: &str) -> bool {
        let finding =
            |name| json!({"name": name, "category": if name == '?' { "Incomplete Scan" } else { "Test" }});
        let (findings, mut joined) = (names.chars().map(finding).collect::<Value>().to_string(), Vec::new());
        let is_changed =
            join(self.0.as_ref().map(Cursor::new), findings.as_bytes(), run, &mut joined, Limits::NONE)
                .unwrap();
        self.0 = is_changed.then_some(joined).or(self.0.take());
        is_changed
    }

    fn rows(&self) -> Vec<Row> {
        let (mut record, mut rows) = (RecordReader::new(&self.0.as_ref().unwrap()[..]).unwrap(), Vec::new());
        let days = |time: Timestamp| time.as_second() / DAY;
        while let Some(line) = record.next_line().unwrap() {
            let (name, head) = (line.finding().unwrap().name().to_owned(), line.head);
            rows.extend((!head.gap).then(|| (name, days(head.first), days(head.last), head.fixed.map(days))));
        }
        rows.sort();
        rows
    }
}

#[test]
fn dates_are_those_that_a_plain_model_gives_through_gaps_failures_and_repeats() {
    for seed in 0..200 {
        let (mut random, mut record) = (fastrand::Rng::with_seed(seed), Record::default());
        let (mut open, mut fixed) = (BTreeMap::<char, (i64, i64)>::new(), Vec::new());
        for today in 1..12 {
            let mut names: String = "abcde".chars().filter(|_| random.bool()).collect();
            let (has_failed, has_gap) = (random.u8(..6) == 0, random.u8(..6) == 0);
            let gone = open.extract_if(.., |name, _| !has_failed && !has_gap && !names.contains(*name));
            fixed.extend(gone.map(|(name, (first, last))| (name.to_string(), first, last, Some(today))));
            names.chars().for_each(|name| open.entry(name).or_insert((today, today)).1 = today);
            names.extend(has_gap.then_some('?'));
            assert!(record.join(&Run { is_whole: !has_failed, ..run(today) }, &names));
            assert!(!record.join(&run(random.i64(1..=today)), "xyz"), "seed {seed}");
        }
        let mut expected = fixed;
        expected.extend(open.into_iter().map(|(name, (first, last))| (name.to_string(), first, last, None)));
        expected.sort();
        assert_eq!(record.rows(), expected, "seed {seed}");
    }
}

#[test]
fn a_late_run_only_shows_findings_to_be_older() {
    let mut record = Record::default();
    record.join(&run(5), "ab");
    record.join(&run(2), "ac");
    assert_eq!(record.rows(), [("a".into(), 2, 5, None), ("b".into(), 5, 5, None)]);
}

#[test]
fn runs_from_before_an_outage_leave_the_same_open_in_any_order() {
    let runs = [(run(1), "ab"), (run(2), "ac"), (Run { is_whole: false, ..run(3) }, "?")];
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let mut record = Record::default();
        for (run, names) in order.map(|place| &runs[place]) {
            record.join(run, names);
        }
        let open: Vec<_> = record.rows().into_iter().filter(|(.., fixed)| fixed.is_none()).collect();
        assert_eq!(open, [("a".into(), 1, 2, None), ("c".into(), 2, 2, None)], "{order:?}");
    }
}

#[test]
fn a_run_with_too_many_findings_is_refused() {
    let limits = Limits { open_findings: 1, ..Limits::NONE };
    let joined = join(None::<Cursor<Vec<u8>>>, &b"[{}, {}]"[..], &run(1), Vec::new(), limits);
    assert!(joined.is_err_and(|error| error.to_string().contains("at most 1 open")));
}

#[test]
fn each_copy_has_its_own_date_and_what_is_past_the_retention_goes() {
    let mut record = Record::default();
    record.join(&run(1), "abc");
    record.join(&run(2), "aac");
    record.join(&Run { forgets_before: day(3), ..run(9) }, "aa?");
    assert_eq!(record.rows(), [("a".into(), 1, 9, None), ("a".into(), 2, 9, None)]);
}

#[test]
fn a_record_of_the_first_format_opens_and_a_damaged_one_says_so() {
    let stored = concat!(
        r#"{"format":1,"runs":2,"recent":[["b","1970-01-03T00:00:00Z"],["a","1970-01-02T00:00:00Z"]]}"#,
        "\n",
        r#"{"first":86400,"last":86400,"fixed":172800,"runs":[2,1],"rank":3,"rule":"CVE-1"}"#,
        "\t{\"name\":\"a\"}\n",
    );
    assert_eq!(Record(Some(stored.into())).rows(), [("a".into(), 1, 1, Some(2))]);
    let mut cut = RecordReader::new(stored.trim_end().as_bytes()).unwrap();
    assert!(cut.next_line().is_err_and(|error| error.to_string().contains("cut short")));
}

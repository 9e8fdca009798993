//! When a ScheduledScan is due: at an interval, or by a cron schedule in a time zone.

use jiff::{
    SignedDuration, Timestamp,
    tz::{TimeZone, TimeZoneDatabase},
};
use scanmill_api::{GoDuration, ScheduledScanSpec};
use scanmill_rules::cron::Cron;
use scanmill_rules::fault::FieldFault;

const MAX_SCHEDULE_BYTES: usize = 512;

/// The times at which runs are due, in Unix seconds.
#[derive(Clone, Debug)]
pub struct Timetable(Rhythm);

#[derive(Clone, Debug)]
enum Rhythm {
    Every { seconds: i64, starts_at_once: bool },
    Cron(Cron, TimeZone),
}

impl Timetable {
    /// Reads `schedule` and `timeZone`, or else `interval`. The fault names the field and the cause.
    pub fn new(spec: &ScheduledScanSpec) -> Result<Self, FieldFault> {
        let is_given = |text: &&str| !text.trim().is_empty();
        let zone = spec.time_zone.as_deref().filter(is_given).map(zone).transpose();
        let zone = zone.map_err(|cause| FieldFault::new("spec.timeZone", cause))?;
        let rhythm = match (spec.schedule.as_deref().filter(is_given), &spec.interval) {
            (Some(schedule), _) => {
                cron(schedule, zone).map_err(|cause| FieldFault::new("spec.schedule", cause))
            }
            (None, Some(interval)) => {
                every(interval, true).map_err(|cause| FieldFault::new("spec.interval", cause))
            }
            (None, None) => Err(FieldFault::new("spec", "set interval or schedule")),
        };
        rhythm.map(Self)
    }

    /// The time to count from before there has been a run.
    pub(super) fn origin(&self, created: i64) -> i64 {
        match self.0 {
            Rhythm::Every { seconds, starts_at_once: true } => created - seconds,
            _ => created,
        }
    }

    /// When the run after one at `last` is due.
    pub fn next_after(&self, last: i64) -> Option<i64> {
        match &self.0 {
            Rhythm::Every { seconds, .. } => last.checked_add(*seconds),
            Rhythm::Cron(cron, zone) => {
                Some(cron.next_after(Timestamp::from_second(last).ok()?, zone)?.as_second())
            }
        }
    }

    /// The latest due time after `last` and up to `now`. It does not walk through those that were missed.
    pub(super) fn latest_due(&self, last: i64, now: i64) -> Option<i64> {
        let first = self.next_after(last).filter(|&first| first <= now)?;
        if let Rhythm::Every { seconds, .. } = self.0 {
            return Some(now - (now - first) % seconds);
        }
        // Bisects, with the forward search alone.
        let (mut due, mut none_after) = (first, now);
        while due < none_after {
            let middle = due + (none_after - due) / 2;
            match self.next_after(middle).filter(|&next| next <= now) {
                Some(next) => due = next,
                None => none_after = middle,
            }
        }
        Some(due)
    }
}

fn zone(name: &str) -> Result<TimeZone, String> {
    // Bundled, so that the answer does not depend on the files of the machine.
    let found = TimeZoneDatabase::bundled().get(name.trim()).ok().filter(|zone| !zone.is_unknown());
    found.ok_or_else(|| format!("{name:?} is not a time zone: use a name such as Europe/Berlin"))
}

fn every(interval: &GoDuration, starts_at_once: bool) -> Result<Rhythm, String> {
    let length = interval.parse().map_err(|error| error.to_string())?;
    if length < SignedDuration::from_secs(1) {
        return Err(format!("{:?} is too short: the least is 1s", interval.0));
    }
    Ok(Rhythm::Every { seconds: length.as_secs(), starts_at_once })
}

fn cron(schedule: &str, mut time_zone: Option<TimeZone>) -> Result<Rhythm, String> {
    if schedule.len() > MAX_SCHEDULE_BYTES {
        return Err(format!("longer than the limit of {MAX_SCHEDULE_BYTES} bytes"));
    }
    let mut fields: Vec<_> = schedule.split_whitespace().collect();
    if let Some(("CRON_TZ" | "TZ", name)) = fields.first().and_then(|first| first.split_once('=')) {
        if time_zone.replace(zone(name)?).is_some() {
            return Err("give the time zone here or in spec.timeZone, not in both".into());
        }
        fields.remove(0);
    }
    let fields = match fields[..] {
        ["@every", interval] => return every(&interval.into(), false),
        ["@yearly" | "@annually"] => Ok(["0", "0", "1", "1", "*"]),
        ["@monthly"] => Ok(["0", "0", "1", "*", "*"]),
        ["@weekly"] => Ok(["0", "0", "*", "*", "0"]),
        ["@daily" | "@midnight"] => Ok(["0", "0", "*", "*", "*"]),
        ["@hourly"] => Ok(["0", "*", "*", "*", "*"]),
        _ => fields
            .try_into()
            .map_err(|_| "give five fields, or a shorthand such as @daily or @every 2h".into()),
    };
    let cron =
        fields.and_then(Cron::parse).map_err(|cause| format!("{schedule:?} is not a schedule: {cause}"))?;
    Ok(Rhythm::Cron(cron, time_zone.unwrap_or(TimeZone::UTC)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn timetable(mut spec: Value) -> Result<Timetable, FieldFault> {
        spec["scanSpec"] = json!({"scanType": "nmap", "parameters": []});
        Timetable::new(&serde_json::from_value(spec).unwrap())
    }

    /// The next three times, in UTC.
    fn runs(schedule: &str, after: &str) -> String {
        let timetable = timetable(json!({"schedule": schedule})).unwrap();
        let start = format!("{after}Z").parse::<Timestamp>().unwrap().as_second();
        let times = std::iter::successors(Some(start), |&last| timetable.next_after(last)).skip(1).take(3);
        let times =
            times.map(|time| Timestamp::from_second(time).unwrap().strftime("%m-%d %H:%M").to_string());
        times.collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn schedules_mean_what_they_mean_to_a_cron_job() {
        // The start is a Friday.
        for (schedule, expected) in [
            ("*/25 * * * *", "01-01 00:25, 01-01 00:50, 01-01 01:00"),
            ("50/5 3 * * ?", "01-01 03:50, 01-01 03:55, 01-02 03:50"),
            (" 0  12 * feb mon-TUE\n", "02-01 12:00, 02-02 12:00, 02-08 12:00"),
            ("0 0 5 * 1", "01-04 00:00, 01-05 00:00, 01-11 00:00"),
            ("0 0 */2 * 1", "01-03 00:00, 01-04 00:00, 01-05 00:00"),
            ("0 0 */1 * 1", "01-04 00:00, 01-11 00:00, 01-18 00:00"),
            ("0 0 31 * *", "01-31 00:00, 03-31 00:00, 05-31 00:00"),
            ("@weekly", "01-03 00:00, 01-10 00:00, 01-17 00:00"),
            ("@midnight", "01-02 00:00, 01-03 00:00, 01-04 00:00"),
            ("@every 1h30m", "01-01 01:30, 01-01 03:00, 01-01 04:30"),
            ("TZ=Asia/Kolkata @daily", "01-01 18:30, 01-02 18:30, 01-03 18:30"),
        ] {
            assert_eq!(runs(schedule, "2027-01-01T00:00"), expected, "{schedule}");
        }
    }

    #[test]
    fn a_daily_run_happens_once_on_the_days_that_clocks_change() {
        let daily = "CRON_TZ=Europe/Berlin 30 2 * * *";
        assert_eq!(runs(daily, "2027-03-27T00:00"), "03-27 01:30, 03-28 01:00, 03-29 00:30");
        assert_eq!(runs(daily, "2027-10-30T00:00"), "10-30 00:30, 10-31 00:30, 11-01 01:30");
        let hourly = "CRON_TZ=Europe/Berlin 30 * * * *";
        assert_eq!(runs(hourly, "2027-10-31T00:00"), "10-31 00:30, 10-31 01:30, 10-31 02:30");
    }

    #[test]
    fn the_latest_due_time_is_the_one_that_walking_finds() {
        let mut rng = fastrand::Rng::with_seed(4);
        for clock_change in ["2027-03-28T01:00Z", "2027-10-31T01:00Z"] {
            let change = clock_change.parse::<Timestamp>().unwrap().as_second();
            for schedule in ["*/20 * * * *", "30 2 * * *", "0 1-3 * * 0", "@every 47m"] {
                let timetable =
                    timetable(json!({"schedule": schedule, "timeZone": "Europe/Berlin"})).unwrap();
                for _ in 0..50 {
                    let (last, now) = (change - rng.i64(0..9000), change + rng.i64(-3000..9000));
                    let walk =
                        std::iter::successors(timetable.next_after(last), |&time| timetable.next_after(time));
                    assert_eq!(timetable.latest_due(last, now), walk.take_while(|&time| time <= now).last());
                }
            }
        }
    }

    #[test]
    fn a_fault_names_its_field_and_its_cause() {
        for (spec, expected) in [
            (json!({}), "spec: set interval or schedule"),
            (json!({"interval": "1d"}), "spec.interval: \"1d\" is not a duration"),
            (json!({"interval": "0s", "schedule": ""}), "spec.interval: \"0s\" is too short"),
            (json!({"interval": "-1h"}), "spec.interval: \"-1h\" is too short"),
            (json!({"schedule": "@every 1d"}), "spec.schedule: \"1d\" is not a duration"),
            (json!({"schedule": "0 0 0 * * *"}), "is not a schedule: give five fields"),
            (json!({"schedule": "TZ=UTC"}), "is not a schedule: give five fields"),
            (
                json!({"schedule": "61 * * * *"}),
                "spec.schedule: \"61 * * * *\" is not a schedule: the minute",
            ),
            (json!({"schedule": "*/0 * * * *"}), "is not a schedule: "),
            (json!({"schedule": "0 0 30 2 *"}), "that day never comes"),
            (json!({"schedule": "@daily", "timeZone": "Mars/Base"}), "spec.timeZone: \"Mars/Base\" is not"),
            (json!({"schedule": "TZ=UTC @daily", "timeZone": "UTC"}), "not in both"),
        ] {
            let fault = timetable(spec).unwrap_err().to_string();
            assert!(fault.contains(expected), "{fault}");
        }
    }

    #[test]
    fn random_fields_are_read_or_refused_without_a_panic() {
        let parts =
            ["*", "?", "/", "-", ",", "0", "1", "7", "31", "65535", "L", "W", "#", "+", "sun", "é", "@"];
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..1000 {
            let mut fields = ["*"; 5].map(str::to_owned);
            fields[rng.usize(..5)] = (0..rng.usize(1..6)).map(|_| rng.choice(parts).unwrap()).collect();
            if let Ok(timetable) = timetable(json!({"schedule": fields.join(" ")})) {
                assert!(timetable.next_after(1_800_000_000) > Some(1_800_000_000), "{fields:?}");
            }
        }
    }
}

//! Five-field cron schedules, read as a Kubernetes CronJob reads them.

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, DateTime},
    tz::TimeZone,
};

/// The longest wait of a schedule that ever comes due: for 29 February, across the year 2100.
const SEARCH_DAYS: usize = 8 * 366;
const ALL_HOURS: u64 = (1 << 24) - 1;

struct Field {
    name: &'static str,
    first: u8,
    last: u8,
    /// Names for the values from `first` on.
    words: &'static str,
}

const MINUTE: Field = Field { name: "minute", first: 0, last: 59, words: "" };
const HOUR: Field = Field { name: "hour", first: 0, last: 23, words: "" };
const DAY: Field = Field { name: "day of month", first: 1, last: 31, words: "" };
const MONTH: Field =
    Field { name: "month", first: 1, last: 12, words: "jan feb mar apr may jun jul aug sep oct nov dec" };
const WEEKDAY: Field = Field { name: "day of week", first: 0, last: 6, words: "sun mon tue wed thu fri sat" };

/// Each field is a set of bits.
#[derive(Clone, Debug)]
pub struct Cron {
    minutes: u64,
    hours: u64,
    days: u64,
    months: u64,
    weekdays: u64,
    /// When neither day field is a star, one of them is enough.
    either_day: bool,
}

impl Cron {
    pub fn parse([minute, hour, day, month, weekday]: [&str; 5]) -> Result<Self, String> {
        let is_star = |field: &str| field.split(',').any(|item| matches!(item, "*" | "?" | "*/1" | "?/1"));
        let cron = Self {
            minutes: MINUTE.parse(minute)?,
            hours: HOUR.parse(hour)?,
            days: DAY.parse(day)?,
            months: MONTH.parse(month)?,
            weekdays: WEEKDAY.parse(weekday)?,
            either_day: !is_star(day) && !is_star(weekday),
        };
        cron.next_on_the_clock(DateTime::ZERO).map(|_| cron).ok_or_else(|| "that day never comes".into())
    }

    /// Where clocks change, a schedule that names hours runs once for a time that is skipped or repeated.
    /// One for every hour just goes on.
    pub fn next_after(&self, mut after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let names_hours = self.hours != ALL_HOURS;
        let mut offset = zone.to_offset(after);
        let mut changes = zone.following(after).peekable();
        loop {
            let clock = self.next_on_the_clock(offset.to_datetime(after))?;
            let next = offset.to_timestamp(clock).ok()?;
            if let Some(change) = changes.next_if(|change| change.timestamp() <= next) {
                if names_hours && clock < change.offset().to_datetime(change.timestamp()) {
                    return Some(change.timestamp());
                }
                (after, offset) = (change.timestamp() - SignedDuration::from_secs(1), change.offset());
            } else if names_hours && zone.to_ambiguous_timestamp(clock).earlier().ok()? < next {
                after = next;
            } else {
                return Some(next);
            }
        }
    }

    fn next_on_the_clock(&self, after: DateTime) -> Option<DateTime> {
        let dates = std::iter::successors(Some(after.date()), |date| date.tomorrow().ok()).take(SEARCH_DAYS);
        dates.filter(|&date| self.is_due_on(date)).find_map(|date| {
            let first_hour = if date == after.date() { after.hour() } else { 0 };
            let hours = (first_hour..24).filter(|&hour| has(self.hours, hour));
            let minutes = (0..60).filter(|&minute| has(self.minutes, minute));
            hours
                .flat_map(|hour| minutes.clone().map(move |minute| date.at(hour, minute, 0, 0)))
                .find(|&time| time > after)
        })
    }

    fn is_due_on(&self, date: Date) -> bool {
        let (day, weekday) =
            (has(self.days, date.day()), has(self.weekdays, date.weekday().to_sunday_zero_offset()));
        has(self.months, date.month()) && if self.either_day { day || weekday } else { day && weekday }
    }
}

fn has(bits: u64, value: i8) -> bool {
    bits >> value & 1 == 1
}

impl Field {
    fn parse(&self, text: &str) -> Result<u64, String> {
        text.split(',').try_fold(0, |bits, item| {
            let Self { name, first, last, .. } = self;
            let fault = || {
                format!(
                    "the {name} {item:?} is not *, a value from {first} to {last}, a rising range or a step"
                )
            };
            Ok(bits | self.item(item).ok_or_else(fault)?)
        })
    }

    fn item(&self, item: &str) -> Option<u64> {
        let (range, step) = item.split_once('/').map_or((item, None), |(range, step)| (range, Some(step)));
        let (from, to) = match range.split_once('-') {
            Some((from, to)) => (self.value(from)?, self.value(to)?),
            None if matches!(range, "*" | "?") => (self.first, self.last),
            None if step.is_some() => (self.value(range)?, self.last),
            None => (self.value(range)?, self.value(range)?),
        };
        let step = step.unwrap_or("1").parse().ok().filter(|&step| step > 0)?;
        (from..=to).step_by(step).map(|value| 1 << value).reduce(|bits, bit| bits | bit)
    }

    fn value(&self, text: &str) -> Option<u8> {
        let named =
            self.words.split_whitespace().zip(self.first..).find(|(word, _)| word.eq_ignore_ascii_case(text));
        let value = named.map(|(_, value)| value).or_else(|| text.parse().ok())?;
        (self.first..=self.last).contains(&value).then_some(value)
    }
}

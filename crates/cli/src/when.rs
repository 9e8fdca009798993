//! Times as people type them: a date, a time, or a span such as `7d`.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};

pub fn past(text: &str) -> Result<Timestamp, &'static str> {
    moment(text, Span::negate)
}

pub fn future(text: &str) -> Result<Timestamp, &'static str> {
    moment(text, |span| span)
        .and_then(|time| (Timestamp::now() < time).then_some(time).ok_or("that has passed"))
}

/// A date is its first second, in UTC.
fn moment(text: &str, direction: fn(Span) -> Span) -> Result<Timestamp, &'static str> {
    let text = text.trim();
    let date = || Some(text.parse::<civil::DateTime>().ok()?.to_zoned(TimeZone::UTC).ok()?.timestamp());
    let span = || {
        let span = text.to_lowercase().parse::<Span>().ok().filter(|span| !span.is_negative())?;
        Some(Timestamp::now().to_zoned(TimeZone::UTC).checked_add(direction(span)).ok()?.timestamp())
    };
    text.parse()
        .ok()
        .or_else(date)
        .or_else(span)
        .ok_or("expected a span such as 12h, 7d or 3mo, or a date such as 2030-01-31")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_counts_from_now_and_a_date_from_its_start() {
        let days = |time: Timestamp| time.duration_since(Timestamp::now()).as_secs_f64() / 86_400.0;
        assert!(
            (days(past("7D").unwrap()) + 7.0).abs() < 0.01
                && (days(future("2w").unwrap()) - 14.0).abs() < 0.01
        );
        assert_eq!(past("2020-01-31"), past("2020-01-31T01:00:00+01:00"));
        assert!(future("2020-01-31").is_err() && past("7").is_err() && past("-7d").is_err());
    }
}

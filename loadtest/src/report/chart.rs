//! Line and bar charts as inline SVG. The page's style sheet colours them by class.

use super::figure;
use crate::meter::Curve;
use crate::number::real;

const LEFT: f64 = 52.0;
const WIDTH: f64 = 356.0;
const TOP: f64 = 10.0;
const HEIGHT: f64 = 170.0;

/// A label, and the number of its colour.
pub type Key<'a> = (&'a str, usize);

/// From zero to a round number.
struct Axis {
    step: f64,
    steps: u8,
}

impl Axis {
    fn covering(values: impl Iterator<Item = f64>) -> Self {
        let largest = values.filter(|value| *value > 0.0).reduce(f64::max).unwrap_or(1.0);
        let unit = 10_f64.powf((largest / 5.0).log10().floor());
        let step = unit * [1.0, 2.0, 5.0].into_iter().find(|it| unit * it * 5.0 >= largest).unwrap_or(10.0);
        Self { step, steps: (1..5).find(|&steps| step * f64::from(steps) >= largest).unwrap_or(5) }
    }

    fn share(&self, value: f64) -> f64 {
        value / (self.step * f64::from(self.steps))
    }

    /// Draws each tick from its share of the axis and its label.
    fn ticks(&self, draw: impl Fn(f64, &str) -> String) -> String {
        let tick = |value: f64| {
            let label = figure(value);
            let short =
                if label.contains('.') { label.trim_end_matches('0').trim_end_matches('.') } else { &label };
            draw(self.share(value), short)
        };
        (0..=self.steps).map(|step| tick(self.step * f64::from(step))).collect()
    }

    fn seconds_below(&self) -> String {
        self.ticks(|share, label| {
            format!(r#"<text x="{:.1}" y="198" text-anchor="middle">{label} s</text>"#, LEFT + share * WIDTH)
        })
    }
}

/// Values over time. Nothing is drawn if there are no points.
pub fn lines(title: &str, curves: &[(Key, Curve)]) -> String {
    let curves: Vec<_> = curves.iter().filter(|(_, curve)| !curve.is_empty()).collect();
    let points = || curves.iter().flat_map(|(_, curve)| curve);
    let (across, up) = (Axis::covering(points().map(|it| it.0)), Axis::covering(points().map(|it| it.1)));
    let y = |share: f64| TOP + HEIGHT * (1.0 - share);
    let grid = up.ticks(|share, label| {
        let y = y(share);
        format!(r#"<path class="grid" d="M{LEFT} {y:.1}h{WIDTH}"/><text x="46" y="{y:.1}" dy="4" text-anchor="end">{label}</text>"#)
    });
    let mut shapes = vec![grid, across.seconds_below()];
    for ((_, colour), curve) in &curves {
        let place = |&(time, value): &(f64, f64)| {
            format!("{:.1},{:.1}", LEFT + WIDTH * across.share(time), y(up.share(value)))
        };
        // The first point comes twice, so that a lone one shows as a dot.
        let places: Vec<_> = curve.iter().take(1).chain(curve).map(place).collect();
        shapes.push(format!(r#"<polyline class="c{colour}" points="{}"/>"#, places.join(" ")));
    }
    frame(title, &curves.iter().map(|(key, _)| *key).collect::<Vec<_>>(), &shapes)
}

/// One bar for each row, made of a span of seconds for each part.
pub fn bars(title: &str, parts: &[Key], rows: &[(&str, Vec<f64>)]) -> String {
    let across = Axis::covering(rows.iter().map(|(_, spans)| spans.iter().sum()));
    let grid = across
        .ticks(|share, _| format!(r#"<path class="grid" d="M{:.1} {TOP}v{HEIGHT}"/>"#, LEFT + share * WIDTH));
    let mut shapes = vec![grid, across.seconds_below()];
    for (index, (name, spans)) in rows.iter().enumerate() {
        let (mut x, y) = (LEFT, TOP + HEIGHT * (real(index) + 0.5) / real(rows.len()) - 4.0);
        shapes.push(format!(r#"<text x="{}" y="{:.1}">{name}</text>"#, LEFT + 4.0, y - 5.0));
        for ((part, colour), span) in parts.iter().zip(spans) {
            let (width, tip) =
                (WIDTH * across.share(*span), format!("<title>{part}: {} s</title>", figure(*span)));
            shapes.push(format!(
                r#"<rect class="c{colour}" x="{x:.1}" y="{y:.1}" width="{width:.1}" height="20">{tip}</rect>"#
            ));
            x += width;
        }
    }
    frame(title, parts, &shapes)
}

fn frame(title: &str, keys: &[Key], shapes: &[String]) -> String {
    if keys.is_empty() {
        return String::new();
    }
    let legend: Vec<_> = keys
        .iter()
        .map(|(name, colour)| format!(r#"<span><i class="c{colour}"></i>{name}</span>"#))
        .collect();
    format!(
        r#"<figure><figcaption>{title}</figcaption><svg viewBox="0 0 432 206" role="img" aria-label="{title}">{}</svg>{}</figure>"#,
        shapes.concat(),
        legend.join(" ")
    )
}

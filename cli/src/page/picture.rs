//! A check's history as a row of bars. A bar's height and fill tell its status, so colour isn't needed.

use canary_core::api::results::{HistoryRow, Status};
use serde::Serialize;

use crate::output::{counted, to_the_second};

const MOST_BARS: usize = 60;
/// The width of the picture, in its own units.
const WIDTH: f64 = 600.0;
/// A run of one cycle stays this wide beside one of thousands.
const NARROWEST: f64 = 4.0;

#[derive(Serialize)]
pub struct Picture {
    bars: Vec<Bar>,
    from: String,
    to: String,
    /// For those who can't see it.
    description: String,
}

#[derive(Serialize)]
struct Bar {
    status: Status,
    x: String,
    width: String,
    title: String,
}

impl Picture {
    /// `runs` are oldest first. `None` if there are none.
    pub fn of(runs: &[HistoryRow]) -> Option<Self> {
        let runs = &runs[runs.len().saturating_sub(MOST_BARS)..];
        let cycles = |run: &HistoryRow| run.cycles.max(1) as u64;
        let total = runs.iter().map(cycles).fold(0, u64::saturating_add);
        let passes =
            runs.iter().filter(|run| run.status == Status::Pass).map(cycles).fold(0, u64::saturating_add);
        let to_share = WIDTH - NARROWEST * runs.len() as f64;

        let mut bars = Vec::new();
        let mut x = 0.0;
        for run in runs {
            let width = NARROWEST + to_share * cycles(run) as f64 / total as f64;
            let title = format!(
                "{} from {} for {}",
                run.status.name(),
                to_the_second(run.since),
                counted(cycles(run), "cycle")
            );
            bars.push(Bar {
                status: run.status,
                x: format!("{x:.1}"),
                width: format!("{:.1}", width - 1.0),
                title,
            });
            x += width;
        }
        Some(Self {
            bars,
            from: to_the_second(runs.first()?.since),
            to: to_the_second(runs.last()?.checked_at),
            description: format!("passed in {passes} of {}", counted(total, "cycle")),
        })
    }
}

//! A plan's load, drawn with one line for each day and one character for each half hour.

use chrono::{NaiveDate, TimeDelta, Timelike};

use super::when;
use crate::{
    model::{Amount, Duration, Interval, ResourceName, Timestamp, Zone},
    wire::Availability,
};

const CELLS: usize = 48;
const BARS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// Every zone's offset is a multiple of this, so no slice straddles two cells.
const SLICE: Duration = Duration::MINUTE.times(15);

pub struct Days {
    zone: Zone,
    first: NaiveDate,
    count: u16,
}

impl Days {
    pub fn starting(instant: Timestamp, count: u16) -> Self {
        let zone = when::shown_zone();
        Self { first: zone.local(instant).date(), zone, count }
    }

    pub fn interval(&self) -> Interval {
        let after = self.first + TimeDelta::days(self.count.into());
        Interval::new(self.zone.instant(self.first.into()), self.zone.instant(after.into()))
    }

    pub fn draw(&self, load: &[Availability]) -> String {
        let mut resources: Vec<_> =
            load.iter().flat_map(|step| step.capacity.iter().map(|(name, _)| name)).collect();
        resources.sort();
        resources.dedup();
        let charts: String =
            resources.into_iter().map(|resource| self.chart(resource, load)).collect();
        format!("{charts}\nThe most booked in each half hour: · nothing, █ all, x out of service.")
    }

    fn chart(&self, resource: &ResourceName, load: &[Availability]) -> String {
        let mut days = vec![([None; CELLS], 0); self.count.into()];
        for step in load {
            let reserved = step.reserved.get(resource);
            let capacity = step.capacity.get(resource);
            let mut slice = step.start.round_down(SLICE);
            while slice < step.end {
                let time = self.zone.local(slice);
                let day = usize::try_from((time.date() - self.first).num_days()).ok();
                if let Some((cells, peak)) = day.and_then(|day| days.get_mut(day)) {
                    let cell = &mut cells[(time.hour() * 2 + time.minute() / 30) as usize];
                    *cell = (*cell).max(Some(level(reserved, capacity)));
                    *peak = reserved.max(*peak);
                }
                slice = slice + SLICE;
            }
        }
        let hours: String = (0..24).step_by(3).map(|hour| format!("{hour:02}    ")).collect();
        let mut chart = format!("\n{resource:<11} {hours} peak\n");
        for (date, (cells, peak)) in self.first.iter_days().zip(days) {
            let bars: String = cells
                .iter()
                .map(|cell| cell.map_or(' ', |level| *BARS.get(level).unwrap_or(&'x')))
                .collect();
            chart += &format!("{}  {bars} {}\n", date.format("%a %d %b"), resource.describe(peak));
        }
        chart
    }
}

/// Only nothing draws as nothing, and only a full plan as full.
fn level(reserved: Amount, capacity: Amount) -> usize {
    match reserved {
        _ if capacity == 0 => BARS.len(),
        0 => 0,
        _ if reserved >= capacity => 8,
        _ => 1 + (i128::from(reserved) * 7 / i128::from(capacity)) as usize,
    }
}

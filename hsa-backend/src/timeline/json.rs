//! The Trace Event format.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Row, Span, What};

/// A viewer's thread, whose slices must not overlap. A row has as many as it needs.
struct Lane {
    thread: usize,
    busy_until: Duration,
}

pub(super) fn write(rows: &[Row], spans: Vec<Span>, out: impl Write) -> io::Result<()> {
    let origin = spans.iter().filter_map(|span| Some(span.time.as_ref()?.start)).min();
    let origin = origin.unwrap_or_default();
    // A span with no time is marked at the end of the one before it.
    let mut latest = vec![origin; rows.len()];
    let place = |span: Span| {
        let end = &mut latest[span.row.0];
        let time = span.time.clone().unwrap_or(*end..*end);
        *end = time.end;
        (time, span)
    };
    let mut placed: Vec<_> = spans.into_iter().map(place).collect();
    placed.sort_by_key(|(time, _)| time.start);

    let mut out = BufWriter::new(out);
    let mut separator = "";
    out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    let mut emit =
        |event: Value| write!(out, "{}\n{event}", std::mem::replace(&mut separator, ","));
    let mut lanes: Vec<Vec<Lane>> = rows.iter().map(|_| Vec::new()).collect();
    let mut threads = 0;
    for (time, span) in placed {
        let (row, lanes) = (&rows[span.row.0], &mut lanes[span.row.0]);
        // Viewers treat process 0 and thread 0 as the kernel's.
        let process = u64::from(row.node) + 1;
        let free =
            lanes.iter().position(|lane| lane.busy_until <= time.start).unwrap_or(lanes.len());
        if free == lanes.len() {
            threads += 1;
            lanes.push(Lane { thread: threads, busy_until: time.start });
            let agent = format!("{} (node {})", row.agent, row.node);
            for (kind, name) in [("process_name", &agent), ("thread_name", &row.name)] {
                emit(
                    json!({"ph": "M", "name": kind, "pid": process, "tid": threads, "args": {"name": name}}),
                )?;
            }
        }
        let lane = &mut lanes[free];
        lane.busy_until = time.end;

        let (category, name, args) = match &span.what {
            What::Launch { kernel, geometry } => {
                let (grid, workgroup) = (geometry.grid_size(), geometry.workgroup_size());
                (
                    "kernel",
                    &**kernel,
                    json!({"kernel": &**kernel, "grid": grid, "workgroup": workgroup}),
                )
            }
            What::Copy { kind, bytes } => (*kind, *kind, json!({"bytes": bytes})),
        };
        let mut event = json!({
            "ph": "i",
            "name": span.label.as_deref().unwrap_or(name),
            "cat": category,
            "pid": process,
            "tid": lane.thread,
            "ts": microseconds(time.start.saturating_sub(origin)),
            "args": args,
        });
        if span.time.is_some() {
            event["ph"] = "X".into();
            event["dur"] = microseconds(time.end.saturating_sub(time.start)).into();
        }
        emit(event)?;
    }
    out.write_all(b"\n]}\n")?;
    out.flush()
}

fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}

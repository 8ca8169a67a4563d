//! Plans one step of a transformer over a single arena, and replays it for each token with patches.
//!
//! Sums stand in for the real arithmetic. No barrier or fence is written here: the plan has them from
//! the views, and from the `const` in each kernel's signature.

#[expect(dead_code, reason = "this mock needs an interpreter, and no host function")]
mod common;

use aql_core::Geometry;
use common::{Result, TIMEOUT};
use hsa_backend::graph::Patched;
use hsa_backend::mock::Mock;
use hsa_backend::{Arg, Buffer, Launch, MemoryKind, rocm};

const LAYERS: usize = 20;
const TOKENS: usize = 8;
const WIDTH: usize = 64;
const ROW: usize = size_of::<Row>();

type Row = [f32; WIDTH];

/// The arena's rows, from its start. The scratch rows serve every layer.
const SCRATCH: usize = 9;
const EMBEDDINGS: usize = SCRATCH;
const WEIGHTS: usize = EMBEDDINGS + TOKENS;
const CACHES: usize = WEIGHTS + 6 * LAYERS;
const ROWS: usize = CACHES + 2 * LAYERS * (TOKENS + 1);

/// A kernel, with the rows that it takes.
#[derive(Clone, Copy)]
enum Op {
    Copy { to: usize, from: usize },
    Add { a: usize, b: usize, sum: usize },
}

impl Op {
    /// In the order of the kernel's arguments.
    fn rows(self) -> Vec<usize> {
        match self {
            Self::Copy { to, from } => vec![to, from],
            Self::Add { a, b, sum } => vec![a, b, sum],
        }
    }
}

/// The launches for one token, each with its label. The result is left in row 0.
fn model(token: usize) -> Vec<(String, Op)> {
    let [x, norm, q, k, v, score, gate, up, mixed]: [usize; SCRATCH] =
        std::array::from_fn(|row| row);
    let add = |sum, a, b| Op::Add { a, b, sum };
    let mut ops = vec![("embed".into(), Op::Copy { to: x, from: EMBEDDINGS + token })];
    for layer in 0..LAYERS {
        let [wq, wk, wv, rope, w_gate, w_up] = std::array::from_fn(|row| WEIGHTS + 6 * layer + row);
        // Each cache has a row for the last token, and then one for this.
        let [keys, values] = [0, 1].map(|it| CACHES + (2 * layer + it) * (TOKENS + 1) + token);
        let steps = [
            ("norm", Op::Copy { to: norm, from: x }),
            ("q", add(q, norm, wq)),
            ("rope", add(q, q, rope)),
            ("k", add(k, norm, wk)),
            ("cache k", add(keys + 1, keys, k)),
            ("v", add(v, norm, wv)),
            ("cache v", add(values + 1, values, v)),
            ("score", add(score, q, keys + 1)),
            ("attend", add(mixed, score, values + 1)),
            ("residual", add(x, x, mixed)),
            ("norm", Op::Copy { to: norm, from: x }),
            ("gate", add(gate, norm, w_gate)),
            ("up", add(up, norm, w_up)),
            ("activate", add(mixed, gate, up)),
            ("residual", add(x, x, mixed)),
        ];
        ops.extend(steps.map(|(name, op)| (format!("layer {layer}: {name}"), op)));
    }
    ops
}

/// The result for each token, from running the launches one after another.
fn on_the_host(mut rows: Vec<Row>) -> [Row; TOKENS] {
    std::array::from_fn(|token| {
        for (_, op) in model(token) {
            match op {
                Op::Copy { to, from } => rows[to] = rows[from],
                Op::Add { a, b, sum } => {
                    rows[sum] = std::array::from_fn(|x| rows[a][x] + rows[b][x]);
                }
            }
        }
        rows[0]
    })
}

fn main() -> Result {
    let mock = Mock::builder().interpreter(aql_shader::Interpreter).build()?;
    let agent = if common::wants_rocm()? {
        rocm::open(0).map_err(|why| why.to_string())?
    } else {
        mock.agent()
    };
    let code = aql_kernels::code_object(&agent.info().isa).ok_or("no code object for this GPU")?;
    // SAFETY: the code object is as clang built it.
    let module = unsafe { agent.load(code) }?;
    let (copy, add) = (module.kernel("copy")?, module.kernel("vector_add")?);

    let start = |row: usize| std::array::from_fn(|x| ((row * 31 + x * 7) % 101) as f32 / 64.0);
    let start: Vec<Row> = (0..ROWS).map(start).collect();
    let arena = agent.allocate_uninit(MemoryKind::Device, ROWS * ROW)?;
    arena.write(0, start.as_slice())?;
    let results = agent.allocate(MemoryKind::FineGrained, TOKENS * ROW)?;
    let row_of = |buffer: &Buffer, row: usize| buffer.view(row * ROW, ROW).expect("it has the row");

    let (mut graph, mut steps) = (agent.graph(), Vec::new());
    let grid = Geometry::from_workgroups([1], [WIDTH as u32])?;
    for (label, op) in model(0) {
        let views: Vec<_> = op.rows().into_iter().map(|row| row_of(&arena, row)).collect();
        let args: Vec<_> =
            views.iter().map(Arg::Buffer).chain([Arg::of(&(WIDTH as u32))]).collect();
        let kernel = if matches!(op, Op::Copy { .. }) { &copy } else { &add };
        // SAFETY: both kernels stay within `WIDTH` elements of each view.
        steps.push(unsafe { graph.launch(&Launch::new(kernel, grid, &args)) }?.label(&label).id());
    }
    let read_back = graph.copy(&row_of(&results, 0), &row_of(&arena, 0))?.id();
    let mut plan = graph.plan()?;
    plan.verifier().verify()?;

    // No replay waits for the one before it to finish.
    let queue = agent.queue().build()?;
    let mut latest = plan.submit(&[&queue], TIMEOUT)?;
    for token in 1..TOKENS {
        for ((&step, (_, old)), (_, new)) in steps.iter().zip(model(token - 1)).zip(model(token)) {
            let rows = old.rows().into_iter().zip(new.rows()).enumerate();
            for (index, (_, row)) in rows.filter(|(_, (old, new))| old != new) {
                // SAFETY: the new view is as long as the old one.
                unsafe { plan.set_arg(step, index, Arg::Buffer(&row_of(&arena, row))) }?;
            }
        }
        let patched = plan.set_copy(read_back, &row_of(&results, token), &row_of(&arena, 0))?;
        assert_eq!(patched, Patched::InPlace, "no patch has added a dependency");
        latest = plan.submit(&[&queue], TIMEOUT)?;
    }
    latest.wait(TIMEOUT)?;

    let expected = on_the_host(start);
    assert!(expected.as_flattened().iter().all(|value| value.is_finite()));
    assert_eq!(results.read::<[Row; TOKENS]>(0)?, expected);
    assert_eq!(mock.races(), []);
    let counts = plan.counts();
    assert!(counts.overlapping * 5 >= counts.launches);
    println!("{TOKENS} tokens are right on {}. For each:\n{counts}", agent.info().name);
    Ok(())
}

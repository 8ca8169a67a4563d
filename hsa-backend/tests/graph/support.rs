use std::ops::Range;
use std::time::Duration;

use aql_core::Geometry;
use aql_core::kernarg::{ArgKind, ArgSpec};
use fastrand::Rng;
use hsa_backend::code_object::KernelInfo;
use hsa_backend::mock::{Mock, MockBuilder};
use hsa_backend::{
    Agent, Arg, Batch, Buffer, Graph, Kernel, Launch, MemoryKind, Queue, Step, StepId, rocm,
};

/// Only a hang takes this long.
pub(crate) const LONG: Duration = Duration::from_secs(60);

pub(crate) fn interpreting() -> MockBuilder {
    Mock::builder().interpreter(aql_shader::Interpreter)
}

pub(crate) fn mock() -> Agent {
    interpreting().build().unwrap().agent()
}

pub(crate) fn gpu() -> Agent {
    rocm::open(0).unwrap()
}

/// One of the suite's compiled kernels.
pub(crate) fn compiled(agent: &Agent, name: &str) -> Kernel {
    let code = aql_kernels::code_object(&agent.info().isa).unwrap();
    // SAFETY: the code object is the suite's own.
    unsafe { agent.load(code) }.unwrap().kernel(name).unwrap()
}

pub(crate) fn queues(agent: &Agent, count: usize) -> Vec<Queue> {
    (0..count).map(|_| agent.queue().size(256).build().unwrap()).collect()
}

/// A range of the words of an arena.
pub(crate) type Words = Range<usize>;

pub(crate) const ARENA: usize = 24;

/// A step of a graph, in a form that the host can run too.
#[derive(Clone, Debug)]
pub(crate) enum Op {
    /// Sets each word of `to` from all of `from` and from `salt`. It follows the step `after` explicitly.
    Mix {
        to: Words,
        from: [Words; 2],
        salt: u32,
        after: Option<usize>,
    },
    Copy {
        to: Words,
        from: Words,
    },
    Fill {
        to: Words,
        value: u32,
    },
}

fn mix(inputs: impl Iterator<Item = u32>, salt: u32) -> u32 {
    inputs.fold(salt, |hash, word| (hash.rotate_left(5) ^ word).wrapping_mul(0x9e37_79b1))
}

pub(crate) fn random_words(random: &mut Rng, lengths: Range<usize>) -> Words {
    let len = random.usize(lengths);
    let start = random.usize(..=ARENA - len);
    start..start + len
}

impl Op {
    pub(crate) fn launch(to: Words, from: [Words; 2]) -> Self {
        Self::Mix { salt: to.start as u32, to, from, after: None }
    }

    pub(crate) fn random_launch(random: &mut Rng, longest: usize) -> Self {
        let to = random_words(random, 1..longest + 1);
        let from = [(); 2].map(|()| random_words(random, 0..longest + 1));
        Self::Mix { to, from, salt: random.u32(..), after: None }
    }

    /// Up to `most` steps. Some graphs are wide and some deep, and half have copies and fills.
    pub(crate) fn random_graph(random: &mut Rng, most: usize) -> Vec<Self> {
        let (longest, has_transfers) = (random.usize(1..5), random.bool());
        let count = random.usize(1..=most);
        let op = |_| {
            let to = random_words(random, 1..longest + 1);
            let from = random_words(random, to.len()..to.len() + 1);
            match random.u8(..10) {
                0 | 1 if has_transfers && !overlap(&to, &from) => Self::Copy { to, from },
                2 if has_transfers => Self::Fill { to, value: random.u32(..) },
                _ => Self::random_launch(random, longest),
            }
        };
        (0..count).map(op).collect()
    }

    pub(crate) fn run(&self, words: &mut [u32]) {
        match self.clone() {
            Self::Mix { to, from, salt, .. } => {
                let hash = mix(from.into_iter().flatten().map(|word| words[word]), salt);
                to.zip(0..).for_each(|(word, index)| words[word] = hash.wrapping_add(index));
            }
            Self::Copy { to, from } => words.copy_within(from, to.start),
            Self::Fill { to, value } => words[to].fill(value),
        }
    }

    fn parts(&self) -> (&Words, &[Words]) {
        match self {
            Self::Mix { to, from, .. } => (to, from),
            Self::Copy { to, from } => (to, std::slice::from_ref(from)),
            Self::Fill { to, .. } => (to, &[]),
        }
    }
}

fn overlap(one: &Words, other: &Words) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

/// Whether step `second` must follow the earlier step `first`.
pub(crate) fn depends(ops: &[Op], first: usize, second: usize) -> bool {
    let ((to, from), (later_to, later_from)) = (ops[first].parts(), ops[second].parts());
    matches!(ops[second], Op::Mix { after, .. } if after == Some(first))
        || later_from.iter().chain([later_to]).any(|words| overlap(to, words))
        || from.iter().any(|words| overlap(words, later_to))
}

/// A mock with an arena, and the kernel of [`Op::Mix`].
pub(crate) struct Rig {
    pub mock: Mock,
    pub agent: Agent,
    pub arena: Buffer,
    kernel: Kernel,
}

impl Rig {
    pub(crate) fn new(builder: MockBuilder) -> Self {
        let mock = builder.build().unwrap();
        let mut info = KernelInfo::new("mix");
        info.args = (0..3).map(|index| ArgSpec::new(8 * index, 8, ArgKind::GlobalBuffer)).collect();
        info.args.push(ArgSpec::new(24, 16, ArgKind::ByValue));
        info.kernarg_size = 40;
        let kernel = mock.kernel(info, |group| {
            let [to_len, a_len, b_len, salt] = group.arg::<[u32; 4]>(3)?;
            let mut inputs = Vec::new();
            for (array, len) in [(group.pointer(1)?, a_len), (group.pointer(2)?, b_len)] {
                for index in 0..len {
                    inputs.push(group.load::<u32>(array, index.into())?);
                }
            }
            let (to, hash) = (group.pointer(0)?, mix(inputs.into_iter(), salt));
            (0..to_len)
                .try_for_each(|index| group.store(to, index.into(), hash.wrapping_add(index)))
        });
        let agent = mock.agent();
        let arena = agent.allocate(MemoryKind::Device, 4 * ARENA).unwrap();
        Self { mock, agent, arena, kernel }
    }

    pub(crate) fn view(&self, words: &Words) -> Buffer {
        self.arena.view(4 * words.start, 4 * words.len()).unwrap()
    }

    /// Gives `record` the launch of an [`Op::Mix`].
    pub(crate) fn with_launch<T>(&self, op: &Op, record: impl FnOnce(&Launch<'_>) -> T) -> T {
        let Op::Mix { to, from: [a, b], salt, .. } = op else { panic!("{op:?} is no launch") };
        let scalars = [to.len() as u32, a.len() as u32, b.len() as u32, *salt];
        let [to, a, b] = [to, a, b].map(|words| self.view(words));
        let args = [Arg::Writes(&to), Arg::Reads(&a), Arg::Reads(&b), Arg::of(&scalars)];
        record(&Launch::new(&self.kernel, Geometry::SINGLE, &args))
    }

    pub(crate) fn record<'a>(&self, batch: &'a mut Batch, op: &Op) -> Step<'a> {
        // SAFETY: the kernel stays within its views.
        self.with_launch(op, |launch| unsafe { batch.launch(launch) }).unwrap()
    }

    pub(crate) fn graph(&self, ops: &[Op]) -> (Graph, Vec<StepId>) {
        let (mut graph, mut ids) = (self.agent.graph(), Vec::new());
        for op in ops {
            let step = match op {
                Op::Mix { after, .. } => {
                    // SAFETY: the kernel stays within its views.
                    let step =
                        self.with_launch(op, |launch| unsafe { graph.launch(launch) }).unwrap();
                    after.iter().fold(step, |step, &first| step.after(ids[first]).unwrap())
                }
                Op::Copy { to, from } => graph.copy(&self.view(to), &self.view(from)).unwrap(),
                Op::Fill { to, value } => graph.fill(&self.view(to), value).unwrap(),
            };
            ids.push(step.id());
        }
        (graph, ids)
    }

    /// Gives the arena new contents, and the caller a copy.
    pub(crate) fn reset(&self, random: &mut Rng) -> [u32; ARENA] {
        let words = [(); ARENA].map(|()| random.u32(..));
        self.arena.write(0, &words).unwrap();
        words
    }

    pub(crate) fn words(&self) -> [u32; ARENA] {
        self.arena.read(0).unwrap()
    }
}

#[track_caller]
pub(crate) fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}

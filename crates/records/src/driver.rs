//! Spreads the chunks of many inputs over threads, and puts their results back in order.
//!
//! A thread stays with one input while it has chunks, then opens the next. When none is left to
//! open it joins another thread's, so one huge file and many tiny ones both use every core. A
//! finished chunk waits on the board for its turn, and the thread that completes a run of them
//! emits it, so nobody waits for a slower thread. Once too much is waiting, threads work only
//! where that lets it drain, which bounds memory and open files.
//!
//! The threads are scoped ones and not rayon's, because they block, and a job may itself use rayon.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::{panic, thread};

use crate::rows::Rows;
use crate::{Chunk, Error, Input, Reader, Source};

/// The bytes of output that may wait for their turn.
const BACKLOG_BYTES: usize = 24 << 20;
/// What a waiting output or an unfinished input counts for, besides its bytes.
const STEP_BYTES: usize = 256;
const INPUT_BYTES: usize = 64 << 10;

/// Work on chunks in parallel whose results are needed in order.
///
/// For each input: `begin`, then `work` on each chunk on any thread, `emit` of each result in order
/// on one thread at a time, and `end`. The first error skips to `end`.
pub trait Job: Sync {
    /// A thread's own state, such as scratch space and counts.
    type Worker: Send;
    /// What every chunk of one input needs to know.
    type Plan: Send + Sync;
    /// Where one input's results go.
    type Sink: Send;
    /// One chunk's result. It is reused, so `work` must clear it.
    type Output: Default + Send;
    /// A failure of one input.
    type Error: From<Error> + Send;

    /// Whether `emit` and `end` also wait for all earlier inputs, as they must when the inputs
    /// share one output. `begin` never waits.
    const ONE_SEQUENCE: bool;

    /// Makes a thread's state.
    fn worker(&self) -> Self::Worker;

    /// Prepares for an input that has just been opened.
    fn begin(
        &self,
        worker: &mut Self::Worker,
        source: &Source,
    ) -> Result<(Self::Plan, Self::Sink), Self::Error>;

    /// Turns a chunk into `output`, and returns about how many bytes of memory that holds.
    fn work(
        &self,
        worker: &mut Self::Worker,
        plan: &Self::Plan,
        chunk: &mut Chunk,
        output: &mut Self::Output,
    ) -> Result<usize, Self::Error>;

    /// Takes the next chunk's result.
    fn emit(&self, sink: &mut Self::Sink, output: &mut Self::Output) -> Result<(), Self::Error>;

    /// Finishes input number `input`. `Break` abandons all the others.
    fn end(
        &self,
        worker: &mut Self::Worker,
        input: usize,
        result: Result<Self::Sink, Self::Error>,
    ) -> ControlFlow<()>;
}

pub(crate) fn run<J: Job>(reader: &Reader, inputs: &[Input], job: &J) -> Vec<J::Worker> {
    let threads = reader.threads.unwrap_or_else(rayon::current_num_threads);
    let board = Board {
        tasks: BTreeMap::new(),
        next_input: 0,
        backlog: 0,
        spare: Vec::new(),
        idle: 0,
        stopped: false,
    };
    let driver =
        Driver { reader, inputs, job, threads, board: Mutex::new(board), changed: Condvar::new() };
    thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(|| driver.serve())).collect();
        let mine = driver.serve();
        let others = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        [mine].into_iter().chain(others).collect()
    })
}

struct Driver<'a, J: Job> {
    reader: &'a Reader,
    inputs: &'a [Input],
    job: &'a J,
    threads: usize,
    board: Mutex<Board<'a, J>>,
    changed: Condvar,
}

struct Board<'a, J: Job> {
    /// The inputs that are begun and not ended.
    tasks: BTreeMap<usize, Task<'a, J>>,
    next_input: usize,
    backlog: usize,
    spare: Vec<J::Output>,
    idle: usize,
    stopped: bool,
}

type Guard<'g, 'a, J> = MutexGuard<'g, Board<'a, J>>;
type Opened<'a, J> = Arc<(Source<'a>, <J as Job>::Plan)>;

struct Task<'a, J: Job> {
    /// Set while there may be chunks left to take.
    opened: Option<Opened<'a, J>>,
    sink: Option<J::Sink>,
    /// A thread is emitting or ending it.
    busy: bool,
    next_step: u64,
    waiting: BTreeMap<u64, Step<J>>,
}

impl<J: Job> Task<'_, J> {
    fn new() -> Self {
        Self { opened: None, sink: None, busy: false, next_step: 0, waiting: BTreeMap::new() }
    }
}

enum Step<J: Job> {
    Output(J::Output, usize),
    End(Result<(), J::Error>),
}

/// What one thread reuses from chunk to chunk.
struct Desk<J: Job> {
    worker: J::Worker,
    buffer: Vec<u8>,
    rows: Rows,
    output: Option<J::Output>,
}

impl<'a, J: Job> Driver<'a, J> {
    fn lock(&self) -> Guard<'_, 'a, J> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self) -> J::Worker {
        let _leaving = Leaving(self);
        let mut desk = Desk {
            worker: self.job.worker(),
            buffer: Vec::new(),
            rows: Rows::default(),
            output: None,
        };
        let mut current = None;
        let mut board = self.lock();
        while !board.stopped {
            let has_room = board.backlog < BACKLOG_BYTES;
            let can_open = has_room && board.next_input < self.inputs.len();
            let own =
                current.and_then(|input| Some((input, board.tasks.get(&input)?.opened.clone()?)));
            let chosen = own
                .filter(|_| has_room)
                .or_else(|| if can_open { None } else { board.shared(has_room) });
            let input = if let Some((input, opened)) = chosen {
                if desk.output.is_none() {
                    desk.output = board.spare.pop();
                }
                drop(board);
                let (sequence, step) = self.work(&mut desk, &opened);
                board = self.lock();
                let finished = board.post(input, sequence, step);
                if finished.is_some() {
                    // Closing the file is a system call, which the others need not wait for.
                    drop((board, opened, finished));
                    board = self.lock();
                }
                input
            } else if can_open {
                let input = board.next_input;
                board = self.open(board, &mut desk.worker);
                input
            } else if board.tasks.is_empty() {
                break;
            } else {
                board.idle += 1;
                board = self.changed.wait(board).unwrap_or_else(PoisonError::into_inner);
                board.idle -= 1;
                continue;
            };
            current = Some(input);
            board = self.drain(board, input, &mut desk.worker);
            if board.idle > 0 {
                self.changed.notify_all();
            }
        }
        desk.worker
    }

    fn open<'g>(&'g self, mut board: Guard<'g, 'a, J>, worker: &mut J::Worker) -> Guard<'g, 'a, J> {
        let input = board.next_input;
        board.next_input += 1;
        board.backlog += INPUT_BYTES;
        board.tasks.insert(input, Task::new());
        drop(board);
        let mut task = Task::new();
        let source = Source::open(self.reader, &self.inputs[input], input).map_err(J::Error::from);
        match source.and_then(|source| Ok((self.job.begin(worker, &source)?, source))) {
            Ok(((plan, sink), source)) => {
                (task.opened, task.sink) = (Some(Arc::new((source, plan))), Some(sink))
            }
            Err(error) => drop(task.waiting.insert(0, Step::End(Err(error)))),
        }
        let mut board = self.lock();
        board.tasks.insert(input, task);
        board
    }

    fn work(&self, desk: &mut Desk<J>, opened: &Opened<'a, J>) -> (u64, Step<J>) {
        let (source, plan) = &**opened;
        let (sequence, next) = source.next(&mut desk.buffer);
        let step = match next {
            Ok(Some(place)) => {
                let bytes = &desk.buffer[place.start..place.start + place.cut.len];
                let mut chunk = Chunk {
                    bytes,
                    place: &place,
                    rows: &mut desk.rows,
                    input: source.index(),
                    sequence,
                };
                let mut output = desk.output.take().unwrap_or_default();
                match self.job.work(&mut desk.worker, plan, &mut chunk, &mut output) {
                    Ok(bytes) => Step::Output(output, bytes + STEP_BYTES),
                    Err(error) => Step::End(Err(error)),
                }
            }
            Ok(None) => Step::End(Ok(())),
            Err(error) => Step::End(Err(error.into())),
        };
        (sequence, step)
    }

    /// Emits and ends whatever has its turn now.
    fn drain<'g>(
        &'g self,
        mut board: Guard<'g, 'a, J>,
        mut input: usize,
        worker: &mut J::Worker,
    ) -> Guard<'g, 'a, J> {
        while !board.stopped {
            if J::ONE_SEQUENCE {
                input = board.tasks.keys().next().copied().unwrap_or(input);
            }
            let Some(task) = board.tasks.get_mut(&input).filter(|task| !task.busy) else { break };
            let Some(step) = task.waiting.remove(&task.next_step) else { break };
            task.busy = true;
            let sink = task.sink.take();
            drop(board);
            let result = match (step, sink) {
                (Step::Output(mut output, bytes), Some(mut sink)) => {
                    let emitted = self.job.emit(&mut sink, &mut output);
                    board = self.lock();
                    board.backlog -= bytes;
                    board.recycle(output, self.threads);
                    let Err(error) = emitted else {
                        board.resume(input, sink);
                        if board.idle > 0 {
                            self.changed.notify_all();
                        }
                        continue;
                    };
                    drop(board);
                    Err(error)
                }
                (Step::End(Ok(())), Some(sink)) => Ok(sink),
                (Step::End(Err(error)), _) => Err(error),
                (_, None) => unreachable!("only an input that failed to begin has no sink"),
            };
            let flow = self.job.end(worker, input, result);
            board = self.lock();
            board.stopped |= flow.is_break();
            board.remove(input);
        }
        board
    }
}

impl<'a, J: Job> Board<'a, J> {
    /// An input to join. With no room, only one whose results can be emitted at once.
    fn shared(&self, has_room: bool) -> Option<(usize, Opened<'a, J>)> {
        let reach = if J::ONE_SEQUENCE && !has_room { 1 } else { usize::MAX };
        let tasks =
            self.tasks.iter().take(reach).filter(|(_, task)| has_room || task.waiting.is_empty());
        let open = tasks.filter_map(|(&input, task)| Some((input, task.opened.as_ref()?)));
        let least_attended = open.min_by_key(|(_, opened)| Arc::strong_count(opened));
        least_attended.map(|(input, opened)| (input, opened.clone()))
    }

    /// Leaves a step to wait for its turn. After an input's last, gives up the input.
    fn post(&mut self, input: usize, sequence: u64, step: Step<J>) -> Option<Opened<'a, J>> {
        let task = self.tasks.get_mut(&input)?;
        let mut finished = None;
        match step {
            Step::Output(_, bytes) => self.backlog += bytes,
            Step::End(_) => finished = task.opened.take(),
        }
        task.waiting.insert(sequence, step);
        finished
    }

    fn resume(&mut self, input: usize, sink: J::Sink) {
        if let Some(task) = self.tasks.get_mut(&input) {
            (task.sink, task.busy) = (Some(sink), false);
            task.next_step += 1;
        }
    }

    fn recycle(&mut self, output: J::Output, threads: usize) {
        if self.spare.len() < 4 * threads {
            self.spare.push(output);
        }
    }

    fn remove(&mut self, input: usize) {
        self.backlog -= INPUT_BYTES;
        for step in
            self.tasks.remove(&input).into_iter().flat_map(|task| task.waiting.into_values())
        {
            if let Step::Output(_, bytes) = step {
                self.backlog -= bytes;
            }
        }
    }
}

/// Stops the other threads when one leaves, which it does when all is done or by a panic.
struct Leaving<'d, 'a, J: Job>(&'d Driver<'a, J>);

impl<J: Job> Drop for Leaving<'_, '_, J> {
    fn drop(&mut self) {
        self.0.lock().stopped = true;
        self.0.changed.notify_all();
    }
}

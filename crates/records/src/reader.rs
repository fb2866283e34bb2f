//! The entry points: options that are checked once, and the two ways to read with them.

use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

use encoding_rs::Encoding;

use crate::layout::Layout;
use crate::{Batch, Chunk, Error, Input, Job, Options, Problem, Request, Source, driver};

/// Small enough that a chunk, its index and its output share a core's second-level cache.
const CHUNK_BYTES: usize = 128 << 10;

/// Reads inputs under one set of options, for one request.
pub struct Reader {
    pub(crate) options: Options,
    pub(crate) request: Request,
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) layout: Option<Layout>,
    pub(crate) chunk_bytes: usize,
    pub(crate) threads: Option<usize>,
}

impl Reader {
    /// Checks the options, and reads the layout that they name.
    pub fn new(options: &Options, request: &Request) -> Result<Self, Error> {
        let encoding = options.encoding.as_ref().map(|label| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                Problem::Invalid(format!(
                    "--encoding {label:?} is not known; try utf-8, utf-16le, windows-1252 or iso-8859-2"
                ))
            })
        });
        Ok(Self {
            options: options.clone(),
            request: request.clone(),
            encoding: encoding.transpose()?,
            layout: options.layout.as_deref().map(Layout::load).transpose()?,
            chunk_bytes: CHUNK_BYTES,
            threads: None,
        })
    }

    /// Text that is equal for two readers only if they read a file alike.
    pub fn identity(&self) -> String {
        let zone = Some(self.options.zone.clone().unwrap_or_default());
        let options = Options { glob: Vec::new(), layout: None, zone, ..self.options.clone() };
        format!("{} {:?}", serde_json::json!(options), self.layout)
    }

    /// Reads this many bytes at a time. No result depends on it, which is what tests use it for.
    pub fn chunk_bytes(self, bytes: usize) -> Self {
        Self { chunk_bytes: bytes.max(1), ..self }
    }

    /// Works on this many threads, instead of as many as the current rayon pool has.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads.max(1)), ..self }
    }

    /// The columns that an input declares before its rows, as a header does.
    pub fn declared_columns(&self, input: &Input) -> Result<Vec<String>, Error> {
        Ok(Source::open(self, input, 0)?.shape().columns().into())
    }

    /// Runs a job over the inputs on all cores, and returns each thread's state.
    ///
    /// Every failure goes to [`Job::end`].
    pub fn run<J: Job>(&self, inputs: &[Input], job: &J) -> Vec<J::Worker> {
        driver::run(self, inputs, job)
    }

    /// Gives every batch to `each`, in no particular order, and returns each thread's state.
    ///
    /// Stops at the first error.
    pub fn read_all<S: Send, E: From<Error> + Send>(
        &self,
        inputs: &[Input],
        init: impl Fn() -> S + Sync,
        each: impl Fn(&mut S, &Batch) -> Result<(), E> + Sync,
    ) -> Result<Vec<S>, E> {
        let job = EveryBatch { init, each, failure: Mutex::new(None) };
        let states = self.run(inputs, &job);
        job.failure.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(states), Err)
    }
}

/// [`Reader::read_all`] with a new [`Reader`].
pub fn read_all<S: Send, E: From<Error> + Send>(
    inputs: &[Input],
    options: &Options,
    request: &Request,
    init: impl Fn() -> S + Sync,
    each: impl Fn(&mut S, &Batch) -> Result<(), E> + Sync,
) -> Result<Vec<S>, E> {
    Reader::new(options, request)?.read_all(inputs, init, each)
}

struct EveryBatch<I, F, E> {
    init: I,
    each: F,
    failure: Mutex<Option<E>>,
}

impl<S, I, F, E> Job for EveryBatch<I, F, E>
where
    S: Send,
    I: Fn() -> S + Sync,
    F: Fn(&mut S, &Batch) -> Result<(), E> + Sync,
    E: From<Error> + Send,
{
    type Worker = S;
    type Plan = ();
    type Sink = ();
    type Output = ();
    type Error = E;

    // So that the error reported is the first in the input, whichever thread meets it.
    const ONE_SEQUENCE: bool = true;

    fn worker(&self) -> S {
        (self.init)()
    }

    fn begin(&self, _: &mut S, _: &Source) -> Result<((), ()), E> {
        Ok(((), ()))
    }

    fn work(&self, state: &mut S, (): &(), chunk: &mut Chunk, (): &mut ()) -> Result<usize, E> {
        (self.each)(state, &chunk.parse()?).map(|()| 0)
    }

    fn emit(&self, (): &mut (), (): &mut ()) -> Result<(), E> {
        Ok(())
    }

    fn end(&self, _: &mut S, _: usize, result: Result<(), E>) -> ControlFlow<()> {
        let Err(error) = result else { return ControlFlow::Continue(()) };
        *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
        ControlFlow::Break(())
    }
}

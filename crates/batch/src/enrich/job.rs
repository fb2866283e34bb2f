//! Takes inputs through an [`Enricher`] on all cores, each into its own output.

use std::io::{Seek, Write};
use std::ops::ControlFlow;

use numdip_records::{
    Batch, Chunk, Compression, Content, Editor, Framing, Input, Job, Packer, Piece, Problem,
    Reader, Source,
};
use tempfile::SpooledTempFile;

use super::audit::Audit;
use super::rows::{Scratch, Work};
use super::{Enricher, Error, Result, Run, Summary, survey};
use crate::dates::{self, DateSurvey};

/// Where the inputs' outputs go.
pub(super) trait Outputs: Sync {
    type Output: Write + Send;
    /// What is left of an output once it is whole.
    type Finished: Send;

    /// A thread that writes waits for the disk, so another should be ready to take its core.
    const WAITS_FOR_DISK: bool = false;
    /// What is thrown away need not be compressed.
    const IS_KEPT: bool = true;

    fn create(&self, source: &Source) -> Result<Self::Output>;
    fn finish(
        &self,
        input: usize,
        output: Self::Output,
        written: Written,
    ) -> Result<Self::Finished>;
}

/// What became of one input.
pub(super) type Done<F> = Result<(F, Summary)>;

/// What is known of a whole output.
#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Written {
    pub(super) checksum: u32,
    /// The same, before it was compressed.
    pub(super) content: Content,
    /// It differs from its input.
    pub(super) is_changed: bool,
    /// A reference that finds each added column in it.
    pub(super) added: Vec<String>,
    /// The column that was looked up by was also replaced.
    pub(super) replaced_by: bool,
}

/// What a run's inputs share.
pub(super) struct Shared<'a> {
    pub(super) run: &'a Run<'a>,
    pub(super) audit: Option<Audit>,
    pub(super) dates: DateSurvey,
}

impl<'a> Shared<'a> {
    /// Enriches `inputs`. Where `added` gives a reference, they already have that added column.
    pub(super) fn enrich<O: Outputs>(
        &self,
        inputs: &[Input],
        added: &[Option<String>],
        outputs: &O,
    ) -> Result<Vec<Done<O::Finished>>> {
        let enricher = self.run.enricher;
        let references = added
            .iter()
            .zip(enricher.added_names())
            .map(|(known, name)| known.clone().unwrap_or(name));
        let threads = rayon::current_num_threads() * (1 + usize::from(O::WAITS_FOR_DISK));
        let reader = enricher.reader(references.collect())?.threads(threads);
        let workers = reader
            .run(inputs, &Enriching { shared: self, enricher, reader: &reader, added, outputs });
        let mut results = Vec::from_iter(workers.into_iter().flat_map(|worker| worker.results));
        results.sort_by_key(|(input, _)| *input);
        Ok(results.into_iter().map(|(_, done)| done).collect())
    }
}

struct Enriching<'a, O> {
    shared: &'a Shared<'a>,
    enricher: &'a Enricher,
    reader: &'a Reader,
    added: &'a [Option<String>],
    outputs: &'a O,
}

struct Worker<'a, F> {
    scratch: Scratch<'a>,
    results: Vec<(usize, Done<F>)>,
}

struct Plan {
    editor: Editor,
    compression: Option<Compression>,
    /// The file's start, which goes out with its first chunk.
    preamble: Vec<u8>,
}

struct Sink<W> {
    packer: Packer<W>,
    /// The preamble, until a chunk has brought it.
    unwritten: Option<(Vec<u8>, Option<Compression>)>,
    written: Written,
    summary: Summary,
    edits: Option<SpooledTempFile>,
}

#[derive(Default)]
struct Output {
    piece: Piece,
    summary: Summary,
    edits: Vec<u8>,
}

impl<O: Outputs> Enriching<'_, O> {
    fn plan(&self, source: &Source) -> Result<(Plan, Written)> {
        let (shape, spec, input) = (source.shape(), &self.enricher.spec, source.input());
        let here = |problem: Problem| problem.at(input.name(), None);
        let mut editor = Editor::new(self.reader, shape).map_err(here)?;
        let (requested, first_field) = (shape.requested(), self.enricher.first_field());
        let (set, found) = requested[first_field..].split_at(spec.set.len());
        if set
            .iter()
            .enumerate()
            .any(|(place, column)| column.is_some() && set[..place].contains(column))
        {
            return Err(here(Problem::Invalid("two of --set name the same column".into())).into());
        }
        let is_structured = *shape.framing() == Framing::Structured;
        // A record that names its fields may lack any but the number.
        let lacking = match is_structured {
            true => requested[0].is_none().then_some(&*spec.by),
            false => self.enricher.rating.as_ref().and_then(|rating| rating.lacking(requested)),
        };
        if let Some(wanted) = lacking.filter(|_| !shape.columns().is_empty()) {
            let (wanted, found) = (wanted.into(), shape.columns().into());
            return Err(here(Problem::UnknownColumn { wanted, found }).into());
        }
        let can_read_twice = source.metadata().is_some() || input.remote().is_some();
        let is_unnamed = shape.header().is_empty() && editor.width().is_some();
        if is_unnamed && found[..spec.add.len()].contains(&None) && can_read_twice {
            survey::widest_row(self.enricher, input)?
                .into_iter()
                .for_each(|fields| editor.widen(fields));
        }
        let (mut new, mut added) = (Vec::new(), Vec::new());
        for ((field, found), known) in spec.add.iter().zip(found).zip(self.added) {
            if found.is_some() && known.is_none() {
                let advice = if self.enricher.rating.is_some() {
                    "choose other names with --as"
                } else {
                    "replace that with --set"
                };
                let problem = format!("it has a column {:?} already; {advice}", field.name);
                return Err(here(Problem::Invalid(problem)).into());
            }
            new.extend(found.is_none().then_some(&*field.name));
            let position =
                editor.width().filter(|_| is_unnamed).map(|width| (width + new.len()).to_string());
            added.push(
                known
                    .clone()
                    .filter(|_| found.is_some())
                    .or(position)
                    .unwrap_or_else(|| field.name.clone()),
            );
        }
        let mut preamble = Vec::new();
        editor.preamble(shape, &new, &mut preamble).map_err(here)?;
        let replaced_by =
            requested[..first_field].iter().any(|column| column.is_some() && set.contains(column));
        let written = Written {
            checksum: 0,
            content: Content::default(),
            is_changed: !new.is_empty(),
            added,
            replaced_by,
        };
        let compression = source.compression().filter(|_| O::IS_KEPT);
        Ok((Plan { editor, compression, preamble }, written))
    }

    fn finish(&self, input: usize, mut sink: Sink<O::Output>) -> Result<(O::Finished, Summary)> {
        if let Some((preamble, compression)) = sink.unwritten {
            let mut piece = Piece::default();
            piece.bytes = preamble;
            piece.pack(compression)?;
            sink.packer.write(&piece)?;
        }
        let content = sink.packer.content();
        let (output, checksum) = sink.packer.finish()?;
        let is_changed = sink.written.is_changed || sink.summary.changed > 0;
        let finished = self.outputs.finish(
            input,
            output,
            Written { checksum, content, is_changed, ..sink.written },
        )?;
        if let (Some(audit), Some(mut edits)) = (&self.shared.audit, sink.edits) {
            edits.rewind()?;
            audit.add(edits)?;
        }
        Ok((finished, Summary { files: 1, ..sink.summary }))
    }
}

impl<'a, O: Outputs> Job for Enriching<'a, O> {
    type Worker = Worker<'a, O::Finished>;
    type Plan = Plan;
    type Sink = Sink<O::Output>;
    type Output = Output;
    type Error = Error;

    const ONE_SEQUENCE: bool = false;

    fn worker(&self) -> Self::Worker {
        Worker { scratch: Scratch::default(), results: Vec::new() }
    }

    fn begin(&self, _: &mut Self::Worker, source: &Source) -> Result<(Plan, Self::Sink)> {
        let (plan, written) = self.plan(source)?;
        let packer = Packer::new(self.outputs.create(source)?, plan.compression);
        let sink = Sink {
            packer: packer.map_err(|error| Problem::Io(error).at(source.input().name(), None))?,
            unwritten: Some((plan.preamble.clone(), plan.compression)),
            written,
            summary: Summary::default(),
            edits: self.shared.audit.as_ref().map(Audit::spool),
        };
        Ok((plan, sink))
    }

    fn work(
        &self,
        worker: &mut Self::Worker,
        plan: &Plan,
        chunk: &mut Chunk,
        output: &mut Output,
    ) -> Result<usize> {
        let (Shared { run, audit, dates }, Output { piece, summary, edits }) =
            (self.shared, output);
        let batch = chunk.parse()?;
        piece.bytes.clear();
        edits.clear();
        if batch.sequence() == 0 {
            piece.bytes.extend(&plan.preamble);
        }
        *summary = Summary { comments: batch.passed().comments, ..Summary::default() };
        let date_order = &|here: &Batch| {
            let order = dates
                .order(|| dates::in_files(self.reader, run.inputs, here, 1, &self.enricher.times));
            order.map_err(|why| Error::Refused(format!("{}: {why}", here.file())))
        };
        let audit = audit.as_ref().map(|audit| (&audit.encoder, &mut *edits));
        let work = Work {
            enricher: self.enricher,
            editor: &plan.editor,
            batch,
            date_order,
            summary,
            audit,
        };
        work.run(&mut worker.scratch, &mut piece.bytes)?;
        piece.pack(plan.compression)?;
        (run.progress)(batch.progress());
        Ok(batch.bytes().len().max(piece.bytes.len()) + edits.len())
    }

    fn emit(&self, sink: &mut Self::Sink, output: &mut Output) -> Result<()> {
        sink.unwritten = None;
        sink.summary += std::mem::take(&mut output.summary);
        sink.packer.write(&output.piece)?;
        Ok(sink.edits.as_mut().map_or(Ok(()), |edits| edits.write_all(&output.edits))?)
    }

    fn end(
        &self,
        worker: &mut Self::Worker,
        input: usize,
        result: Result<Self::Sink>,
    ) -> ControlFlow<()> {
        worker.results.push((input, result.and_then(|sink| self.finish(input, sink))));
        ControlFlow::Continue(())
    }
}

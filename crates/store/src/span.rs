//! Cuts the keys into spans, so that threads can share a job whose results must stay in order.

use numdip_table::{File, Key, KeyBuf};
use rayon::prelude::*;

/// Enough spans for each thread in one wave that uneven ones balance out.
const SPANS_A_THREAD: usize = 2;

/// A stretch of keys. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct Span {
    /// No key of the span is before this one.
    pub first: KeyBuf,
    /// The first key past the span, unless it runs to the end.
    pub end: Option<KeyBuf>,
}

impl Span {
    /// The spans that cover all keys, cut before each of `cuts`.
    pub fn between(mut cuts: Vec<KeyBuf>) -> Vec<Self> {
        cuts.sort_unstable();
        cuts.dedup();
        let firsts = std::iter::once(KeyBuf::default()).chain(cuts.clone());
        let ends = cuts.into_iter().map(Some).chain([None]);
        firsts.zip(ends).map(|(first, end)| Self { first, end }).collect()
    }

    /// Cuts that leave about one group of each file in a span.
    pub fn cuts<'a>(files: impl Iterator<Item = &'a File> + Clone) -> Vec<KeyBuf> {
        let inner = |file: &File| file.group_count().saturating_sub(1);
        let most = files.clone().map(inner).max().unwrap_or(0);
        let after_groups =
            |file: &'a File| (0..inner(file)).map(|at| file.last_key(at).successor());
        let mut cuts = Vec::from_iter(files.flat_map(after_groups));
        cuts.sort_unstable();
        let step = cuts.len() / most.max(1);
        cuts.into_iter().step_by(step.max(1)).collect()
    }

    /// The parts of `spans`, which are in order, that lie in any of `wanted`.
    pub fn within(spans: Vec<Self>, wanted: Vec<Self>) -> Vec<Self> {
        let edges =
            spans.into_iter().chain(wanted.clone()).flat_map(|span| [Some(span.first), span.end]);
        let mut parts =
            Self::between(edges.flatten().filter(|edge| *edge != KeyBuf::default()).collect());
        parts.retain(|part| {
            wanted.iter().any(|span| span.first <= part.first && span.reaches(part.first.key()))
        });
        parts
    }

    /// Whether `key`, which is not before the span, is within it.
    #[inline]
    pub fn reaches(&self, key: Key<'_>) -> bool {
        self.end.as_ref().is_none_or(|end| key < end.key())
    }
}

/// Works on `items` on all threads, and hands the results to `take` in order. One wave of items
/// is worked on while the last is taken, so memory does not grow with their count.
pub fn map_in_order<I: Sync, T: Send, E: Send>(
    items: &[I],
    work: impl Fn(&I) -> Result<T, E> + Sync,
    mut take: impl FnMut(T) -> Result<(), E> + Send,
) -> Result<(), E> {
    let mut done = Vec::new();
    for wave in items.chunks(rayon::current_num_threads() * SPANS_A_THREAD) {
        let (taken, next) = rayon::join(
            || done.into_iter().try_for_each(|result| take(result?)),
            || wave.par_iter().with_max_len(1).map(&work).collect::<Vec<_>>(),
        );
        taken?;
        done = next;
    }
    done.into_iter().try_for_each(|result| take(result?))
}

//! The columns of the generations that are not yet sealed, which queries bring up to date.

use crate::Result;
use crate::builder::Builder;
use crate::columns::Columns;
use crate::generation::{Dead, Held, Part};

/// The columns of the generations that are not sealed yet. Each query brings them up to date.
#[derive(Default)]
pub(crate) struct Heads(pub(super) Vec<Head>);

#[derive(Default)]
pub(super) struct Head {
    pub(super) number: u64,
    pub(super) columns: Builder,
    pub(super) alive: Vec<u64>,
    /// How many images it has seen, and which of them were dead.
    pub(super) seen: usize,
    pub(super) dead: Dead,
}

impl Heads {
    /// How many images the next query must read.
    pub(super) fn unseen(&self, parts: &[Part]) -> usize {
        let seen =
            |part: &Part| self.0.iter().find(|it| it.number == part.number).map_or(0, |it| it.seen);
        parts
            .iter()
            .map(
                |part| {
                    if let Held::Open(images) = &part.held { images.len() - seen(part) } else { 0 }
                },
            )
            .sum()
    }
    pub(super) fn follow(&mut self, parts: &[Part]) -> Result<()> {
        let mut old = std::mem::take(&mut self.0);
        for part in parts {
            let Held::Open(images) = &part.held else { continue };
            let mut head =
                old.extract_if(.., |head| head.number == part.number).next().unwrap_or_default();
            part.dead.since(&head.dead).clear_from(&mut head.alive, &head.columns)?;
            let rows = head.columns.rows();
            for position in (head.seen..images.len()).filter(|&position| !part.dead.has(position)) {
                head.columns.push_call(&images.call(position), position as u32);
            }
            head.columns.index();
            head.alive.resize(head.columns.rows().div_ceil(64), 0);
            (rows..head.columns.rows()).for_each(|row| head.alive[row / 64] |= 1 << (row % 64));
            self.0.push(Head {
                number: part.number,
                seen: images.len(),
                dead: Dead::clone(&part.dead),
                ..head
            });
        }
        Ok(())
    }
}

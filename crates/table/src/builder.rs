//! Writes a file from rows in key order, encoding several groups at once.

use std::io::{self, Write};

use rayon::prelude::*;

use crate::bytes::{put_bytes, put_varint};
use crate::column::CodebookDraft;
use crate::draft::Draft;
use crate::file::{FORMAT, MAGIC};
use crate::section::Section;
use crate::{Group, KeyList, Match, Rows};

/// Enough groups wait for each thread that uneven ones balance out.
const GROUPS_A_THREAD: usize = 4;

/// What a finished file holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Built {
    /// Keys, deleted ones included.
    pub keys: u64,
    /// The file's size.
    pub bytes: u64,
    /// The checksum of the footer, which covers those of all other sections.
    pub checksum: u64,
}

/// Writes a table file.
pub struct Builder<W> {
    out: W,
    matching: Match,
    expected_rows: u64,
    waiting: Vec<Draft>,
    codebooks: Vec<CodebookDraft>,
    /// The intervals that may still enclose a later one: their place in the file, and last point.
    open_intervals: Vec<(u64, u64)>,
    keys_taken: u64,
    /// The last key, first key's place and head of each group written.
    fences: KeyList,
    groups: Vec<u8>,
    built: Built,
}

impl<W: Write> Builder<W> {
    /// Starts a file. `expected_rows` may be rough: it tells which dictionaries will pay.
    pub fn new(mut out: W, matching: Match, expected_rows: u64) -> io::Result<Self> {
        out.write_all(MAGIC)?;
        Ok(Self {
            out,
            matching,
            expected_rows,
            waiting: Vec::new(),
            codebooks: vec![CodebookDraft::new(0)],
            open_intervals: Vec::new(),
            keys_taken: 0,
            fences: KeyList::default(),
            groups: Vec::new(),
            built: Built { bytes: MAGIC.len() as u64, ..Built::default() },
        })
    }

    /// Adds rows whose keys follow all that came before.
    pub fn append(&mut self, rows: Rows) -> io::Result<()> {
        for mut draft in rows.into_drafts() {
            if self.matching.is_interval() {
                self.link_parents(&mut draft);
            }
            if let Some(last) = self.waiting.last_mut().filter(|last| last.has_room_for(&draft)) {
                last.extend(&draft);
                continue;
            }
            if self.waiting.len() >= rayon::current_num_threads() * GROUPS_A_THREAD {
                self.write_waiting()?;
            }
            self.waiting.push(draft);
        }
        Ok(())
    }

    /// Links each interval to the nearest earlier one that reaches its first point. Following
    /// these links from the last interval to start at or before a point passes all that hold it,
    /// even where intervals partly overlap, as a deleted range and its successor may.
    fn link_parents(&mut self, draft: &mut Draft) {
        for key in draft.keys.iter() {
            let (first, last) = key.interval(self.matching);
            while self.open_intervals.pop_if(|(_, end)| *end < first).is_some() {}
            let parent = self.open_intervals.last();
            draft.parents.push(parent.map_or(0, |(place, _)| self.keys_taken - place));
            self.open_intervals.push((self.keys_taken, last));
            self.keys_taken += 1;
        }
    }

    fn write_waiting(&mut self) -> io::Result<()> {
        let drafts = std::mem::take(&mut self.waiting);
        let columns = drafts.iter().map(|draft| draft.columns.len()).max().unwrap_or(0);
        while self.codebooks.len() <= columns {
            self.codebooks.push(CodebookDraft::new(self.expected_rows));
        }
        let (matching, codebooks) = (self.matching, &self.codebooks);
        let encode = |draft| Group::encode(draft, matching, codebooks);
        let encoded: Vec<_> = drafts.par_iter().with_max_len(1).map(encode).collect();
        for (draft, (bytes, head)) in drafts.iter().zip(encoded) {
            self.fences.push(draft.keys.get(draft.keys.len() - 1));
            self.groups.extend(self.built.keys.to_le_bytes());
            head.moved(self.built.bytes).describe(&mut self.groups);
            self.out.write_all(&bytes)?;
            self.built.bytes += bytes.len() as u64;
            self.built.keys += draft.keys.len() as u64;
        }
        Ok(())
    }

    /// Ends the file, and gives back the writer.
    pub fn finish(mut self) -> io::Result<(W, Built)> {
        self.write_waiting()?;
        let (mut tail, mut codebooks) = (Vec::new(), Vec::new());
        for codebook in &self.codebooks {
            let section = Section::write(&mut tail, |out| codebook.write(out));
            section.moved(self.built.bytes).describe(&mut codebooks);
        }
        let footer = Section::write(&mut tail, |out| {
            for field in [FORMAT, self.matching as u64, self.built.keys] {
                put_varint(out, field);
            }
            let heads = self.fences.heads.iter().flat_map(|head| head.to_le_bytes());
            put_bytes(out, &Vec::from_iter(heads));
            self.fences.tails.write(out);
            put_bytes(out, &self.groups);
            put_bytes(out, &codebooks);
        });
        footer.moved(self.built.bytes).describe(&mut tail);
        self.out.write_all(&tail)?;
        let bytes = self.built.bytes + tail.len() as u64;
        Ok((self.out, Built { bytes, checksum: footer.checksum, ..self.built }))
    }
}

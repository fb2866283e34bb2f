//! The immutable file of one generation's calls, of some imported ones, or of a roll-up.
//!
//! ```text
//! file = section…  footer  footer's length (4)  its checksum (8)  magic (7)  format (1)
//! ```
//!
//! Sections are aligned, so they are read where they are mapped. Each is verified when it is first
//! touched. `docs/file-format.md` specifies the rest.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use memmap2::Mmap;
use numdip_durable::{AtomicFile, Disk, PRIVATE_FILE};
use numdip_records::same_name;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::builder::Builder;
use crate::columns::{Bitmaps, Columns, Int, Ints, PARTIES, Texts, Values, image_check};
use crate::envelope::{seal, unsealed};
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
struct Section {
    offset: usize,
    length: usize,
    checksum: u64,
    #[serde(skip)]
    is_sound: OnceLock<bool>,
}

/// Integers, in as many bytes each as the distance between their bounds needs.
#[derive(Serialize, Deserialize)]
struct Stored {
    least: i64,
    greatest: i64,
    section: Section,
}

#[derive(Serialize, Deserialize)]
struct Dimension {
    name: String,
    codes: Stored,
    values: [Section; 2],
    #[serde(skip)]
    bitmaps: OnceLock<Bitmaps>,
}

#[derive(Serialize, Deserialize)]
struct Footer {
    rows: usize,
    facts: Facts,
    ints: Vec<Stored>,
    dimensions: Vec<Dimension>,
    images: [Section; 2],
    lists: [Section; 4],
}

/// What a segment says of itself.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Facts {
    /// When its last call arrived.
    pub(crate) arrived_ms: i64,
    pub(crate) is_rollup: bool,
    /// No earlier generation than this had a live call.
    pub(crate) live_from: u64,
}

/// What a segment holds besides its columns, each a list of 64-bit words.
#[derive(Clone, Copy)]
pub(crate) enum List {
    /// The index's hash for each position, or 0 if its image is dead.
    Hashes,
    /// The images of earlier generations that these replace.
    Supersedes,
    /// For each live call, when its lease ends, and then its position.
    Leases,
    /// The fingerprints of imported records.
    Prints,
}

struct Writer {
    out: BufWriter<AtomicFile>,
    offset: usize,
}

impl Writer {
    fn section<T: Pod>(&mut self, values: &[T]) -> Result<Section> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let (offset, padded) = (self.offset, bytes.len().next_multiple_of(8));
        self.out
            .write_all(bytes)
            .and_then(|()| self.out.write_all(&[0; 8][..padded - bytes.len()]))?;
        self.offset += padded;
        Ok(Section {
            offset,
            length: bytes.len(),
            checksum: xxh3_64(bytes),
            is_sound: OnceLock::new(),
        })
    }

    fn ints(&mut self, ints: Ints, rows: &[u32]) -> Result<Stored> {
        fn narrowed<T: Pod>(ints: Ints, rows: &[u32], narrow: impl Fn(i64) -> T) -> Vec<T> {
            let mut values = vec![T::zeroed(); rows.len()];
            ints.each(rows, &mut values, |slot, value| {
                *slot = narrow(value.wrapping_sub(ints.least))
            });
            values
        }
        let section = match ints.spread() {
            0 => self.section::<u8>(&[]),
            1..0x100 => self.section(&narrowed(ints, rows, |value| value as u8)),
            0x100..0x1_0000 => self.section(&narrowed(ints, rows, |value| value as u16)),
            0x1_0000..0x1_0000_0000 => self.section(&narrowed(ints, rows, |value| value as u32)),
            _ => self.section(&ints.gather(rows)),
        };
        Ok(Stored { least: ints.least, greatest: ints.greatest, section: section? })
    }

    fn texts(&mut self, texts: Texts) -> Result<[Section; 2]> {
        Ok([self.section(texts.ends)?, self.section(texts.bytes)?])
    }
}

/// A segment's file, mapped.
pub(crate) struct Segment {
    map: Mmap,
    footer: Footer,
    pub(crate) path: PathBuf,
}

impl Segment {
    /// Publishes a file. `images` has one for each position, and `lists` are in the order of [`List`].
    pub(crate) fn write(
        disk: &Arc<dyn Disk>,
        path: &Path,
        facts: Facts,
        columns: &Builder,
        images: Texts,
        lists: [&[u64]; 4],
    ) -> Result<Self> {
        let mut out = Writer {
            out: BufWriter::new(AtomicFile::create(disk, path, PRIVATE_FILE)?),
            offset: 0,
        };
        let rows = Vec::from_iter(0..columns.rows() as u32);
        let ints = columns.all_ints().map(|ints| out.ints(ints, &rows)).collect::<Result<_>>()?;
        let dimensions = columns.dimension_names().into_iter().chain([PARTIES]).map(|name| {
            let (codes, values) = columns.dimension(name)?;
            let codes = out.ints(if name == PARTIES { Ints::ZEROS } else { codes }, &rows)?;
            Ok(Dimension {
                name: name.into(),
                codes,
                values: out.texts(values)?,
                bitmaps: OnceLock::new(),
            })
        });
        let (dimensions, [a, b, c, d]) =
            (dimensions.collect::<Result<_>>()?, lists.map(|list| out.section(list)));
        let footer = Footer {
            rows: rows.len(),
            facts,
            ints,
            dimensions,
            lists: [a?, b?, c?, d?],
            images: out.texts(images)?,
        };
        let mut bytes = Vec::new();
        crate::encode(&footer, &mut bytes);
        seal(&mut bytes);
        out.out.write_all(&bytes)?;
        out.out.into_inner().map_err(|error| error.into_error())?.commit()?;
        Self::open(path)
    }

    #[allow(unsafe_code)]
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = std::fs::File::open(path)?;
        // SAFETY: segments are private to their owner, and are replaced or removed but never
        // written again, so the mapped bytes do not change.
        let map = unsafe { Mmap::map(&file) }?;
        Ok(Self { footer: unsealed(&map, path)?, map, path: path.into() })
    }

    pub(crate) fn facts(&self) -> Facts {
        self.footer.facts
    }

    pub(crate) fn list(&self, list: List) -> Result<&[u64]> {
        self.read(&self.footer.lists[list as usize])
    }

    /// The image at a position. Each has its own checksum, so that a late event reads only its own.
    pub(crate) fn image(&self, position: usize) -> Result<&[u8]> {
        let [ends, Section { offset, length, .. }] = &self.footer.images;
        let (ends, bytes) = (self.read(ends)?, self.map.get(*offset..offset + length));
        let stored = bytes.and_then(|bytes| Texts { ends, bytes }.get(position).split_last_chunk());
        let sound = stored.filter(|(image, check)| **check == image_check(image));
        sound.map(|(image, _)| image).ok_or_else(|| Error::Damaged(self.path.clone()))
    }

    pub(crate) fn verify(&self) -> Result<()> {
        let Footer { ints, dimensions, images, lists, .. } = &self.footer;
        let dimensions =
            dimensions.iter().flat_map(|it| it.values.iter().chain([&it.codes.section]));
        let mut sections =
            ints.iter().map(|it| &it.section).chain(dimensions).chain(images).chain(lists);
        sections.try_for_each(|section| self.read::<u8>(section).map(drop))
    }

    #[inline]
    fn read<T: Pod>(&self, section: &Section) -> Result<&[T]> {
        let bytes = self.map.get(section.offset..).and_then(|rest| rest.get(..section.length));
        let sound = bytes
            .filter(|bytes| *section.is_sound.get_or_init(|| xxh3_64(bytes) == section.checksum));
        sound
            .and_then(|bytes| bytemuck::try_cast_slice(bytes).ok())
            .ok_or_else(|| Error::Damaged(self.path.clone()))
    }

    fn texts(&self, [ends, bytes]: &[Section; 2]) -> Result<Texts<'_>> {
        Ok(Texts { ends: self.read(ends)?, bytes: self.read(bytes)? })
    }

    fn stored(&self, &Stored { least, greatest, ref section }: &Stored) -> Result<Ints<'_>> {
        let values = match section.length / self.rows().max(1) {
            0 => Values::Same,
            1 => Values::U8(self.read(section)?),
            2 => Values::U16(self.read(section)?),
            4 => Values::U32(self.read(section)?),
            _ => Values::I64(self.read(section)?),
        };
        Ok(Ints { least, greatest, base: least, values })
    }

    fn find(&self, name: &str) -> Option<&Dimension> {
        let all = || self.footer.dimensions.iter();
        all().find(|it| it.name == name).or_else(|| all().find(|it| same_name(&it.name, name)))
    }
}

impl Columns for Segment {
    fn rows(&self) -> usize {
        self.footer.rows
    }

    fn bounds(&self, column: Int) -> (i64, i64) {
        let Stored { least, greatest, .. } = self.footer.ints[column as usize];
        (least, greatest)
    }

    fn ints(&self, column: Int) -> Result<Ints<'_>> {
        self.stored(&self.footer.ints[column as usize])
    }

    fn dimension(&self, name: &str) -> Result<(Ints<'_>, Texts<'_>)> {
        self.find(name).map_or(Ok((Ints::ZEROS, Texts::BLANK)), |it| {
            Ok((self.stored(&it.codes)?, self.texts(&it.values)?))
        })
    }

    fn dimension_names(&self) -> Vec<&str> {
        self.footer.dimensions.iter().map(|it| &*it.name).filter(|&name| name != PARTIES).collect()
    }

    fn bitmaps(&self, name: &str) -> Result<Option<&Bitmaps>> {
        let Some(Dimension { codes, bitmaps, .. }) = self.find(name) else { return Ok(None) };
        let codes = self.stored(codes)?;
        let index = || {
            let mut bitmaps = Bitmaps::default();
            bitmaps.follow(codes, self.rows());
            bitmaps
        };
        Ok((codes.greatest < Bitmaps::MAX_CODES).then(|| bitmaps.get_or_init(index)))
    }
}

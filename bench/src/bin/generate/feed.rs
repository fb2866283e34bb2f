//! A portability feed in XML: 30 fields a record, with repeats, blank LRNs and junk numbers.

use std::io::{self, Write};
use std::path::Path;

use crate::output;
use crate::ported::Ported;
use crate::random::{Stream, any};
use crate::text::Text;

const FILES: u64 = 40;
const HEADER: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<Records>\n";
const JUNK: [&str; 5] = ["UNKNOWN", "0000000000", "411", "5550143", "N/A"];

/// Fields that hold one of a few words.
const WORDS: [(&str, &[&str]); 10] = [
    ("Type", &["LSPP", "LISP", "POOL"]),
    ("Status", &["active", "pending", "old"]),
    ("Service", &["wireline", "wireless", "voip"]),
    ("Region", &["MW", "NE", "SE", "SW", "WC", "MA", "WE"]),
    ("State", &["CA", "TX", "NY", "FL", "OH", "WA", "CO", "GA"]),
    ("Carrier", &["Alpha Tel", "Bravo &amp; Sons", "Cedar Mobile", "Delta Voice"]),
    ("Reason", &["new", "modify", "audit"]),
    ("Medium", &["T1", "SIP", "SS7"]),
    ("Billable", &["Y", "N"]),
    ("Note", &["", "", "", "manual"]),
];

/// Fields that hold so many random digits.
const CODES: [(&str, u32); 15] = [
    ("SPID", 4),
    ("Old_SPID", 4),
    ("Alt_SPID", 4),
    ("OCN", 4),
    ("LATA", 3),
    ("CLASS_DPC", 9),
    ("CLASS_SSN", 3),
    ("LIDB_DPC", 9),
    ("LIDB_SSN", 3),
    ("CNAM_DPC", 9),
    ("CNAM_SSN", 3),
    ("ISVM_DPC", 9),
    ("ISVM_SSN", 3),
    ("Switch", 6),
    ("Batch", 5),
];

/// Writes `records` records, in which each number occurs 3.6 times on average.
pub fn write(folder: &Path, seed: u64, records: u64, ported: &Ported) -> io::Result<()> {
    let stream = Stream::new(seed, "feed");
    let distinct = (records * 11 / 40).clamp(1, ported.rows);
    let record = |index, text: &mut Text| {
        let random = &mut stream.row(index);
        let which = random.u64(..distinct);
        text.put("<Record>\n");
        element(text, "Id", |text| text.number(index + 1));
        element(text, "Called_Number", |text| match random.u8(..200) {
            0 => text.put(any(random, &JUNK)),
            _ => text.number(ported.number(which)),
        });
        element(text, "LRN", |text| {
            if random.u8(..20) == 0 { text } else { text.number(ported.lrn(which)) }
        });
        element(text, "Activated", |text| {
            text.date(2020, random.u64(..2000)).put("T").clock(random.u64(..))
        });
        element(text, "Rate_Center", |text| text.name(random.usize(..5000)));
        for (name, words) in WORDS {
            element(text, name, |text| text.put(any(random, words)));
        }
        for (name, width) in CODES {
            element(text, name, |text| text.padded(random.u64(..10_u64.pow(width)), width));
        }
        text.put("</Record>\n");
    };
    output::files(FILES, records, |file, indices| {
        let mut out = output::open(Some(&folder.join(format!("feed-{file:02}.xml"))))?;
        output::rows(&mut out, HEADER, indices, record)?;
        out.write_all(b"</Records>\n")
    })
}

fn element(text: &mut Text, name: &str, value: impl FnOnce(&mut Text) -> &mut Text) {
    value(text.put(" <").put(name).put(">")).put("</").put(name).put(">\n");
}

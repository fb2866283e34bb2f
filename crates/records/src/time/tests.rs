use super::*;

fn reader(zone: &str) -> TimeReader {
    TimeReader::new(&zone.parse().unwrap(), None)
}

fn read(zone: &str, text: &str) -> Result<String, NoTime> {
    reader(zone).read_alone(text.as_bytes()).map(rfc3339)
}

#[test]
fn every_spelling_of_one_moment_agrees() {
    for text in [
        "2025-03-31 14:05:00",
        " 2025-03-31T14:05:00Z ",
        "2025-03-31t14:05z",
        "2025-03-31 14:05:00.000400 UTC",
        "2025-03-31T19:35:00+05:30",
        "2025-03-31 08:05:00 -0600",
        "2025-03-31 16:05:00+02",
        "2025/3/31 14:05",
        "2025-Mar-31 14:05",
        "1743429900",
        "1743429900.0",
        "1743429900000",
        "1743429900000999",
        "202503311405",
        "20250331140500.000",
        "20250331140500000",
        "20250331T140500Z",
        "20250331 14:05:00",
        "3/31/25 2:05 PM",
        "3/31/2025, 2:05:00\u{202f}pm",
        "31.03.2025 14:05",
        "31-MAR-25 02:05:00 p.m.",
        "31/Mar/2025:14:05:00 +0000",
        "31MAR2025:14:05:00",
        "March 31st, 2025 14:05",
        "Mon, 31 Mar 2025 14:05:00 GMT",
        "Mon Mar 31 14:05:00 2025",
        "Mon Mar 31 16:05:00 GMT+2 2025",
        "14:05:00.000 UTC Mon Mar 31 2025",
    ] {
        assert_eq!(read("UTC", text).as_deref(), Ok("2025-03-31T14:05:00.000Z"), "{text}");
    }
}

#[test]
fn edges_of_the_clock_and_the_century() {
    for (text, expected) in [
        ("20250331", "2025-03-31T00:00:00.000Z"),
        ("2025-03-31 12:30 AM", "2025-03-31T00:30:00.000Z"),
        ("2025-03-31 12:30 PM", "2025-03-31T12:30:00.000Z"),
        ("2025-03-31 24:00:00", "2025-04-01T00:00:00.000Z"),
        ("2016-12-31 23:59:60,5", "2016-12-31T23:59:59.500Z"),
        ("12/31/99", "1999-12-31T00:00:00.000Z"),
        ("4/4/25", "2025-04-04T00:00:00.000Z"),
        ("1969-12-31 23:59:59.25", "1969-12-31T23:59:59.250Z"),
    ] {
        assert_eq!(read("UTC", text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn what_is_no_time_says_why() {
    for (text, why) in [
        (" ", NoTime::Empty),
        ("0", NoTime::Unknown),
        ("45747", NoTime::Unknown),
        ("12025550143", NoTime::Unknown),
        ("442079460000", NoTime::Unknown),
        ("2025-03-31 soon", NoTime::Unknown),
        ("2025-03-31 13:00 PM", NoTime::Unknown),
        ("3/31-25", NoTime::Unknown),
        ("2025-02-29", NoTime::Impossible),
        ("0000-00-00 00:00:00", NoTime::Impossible),
        ("31/13/25", NoTime::Impossible),
        ("3/4/25", NoTime::Ambiguous),
        ("03.04.2025", NoTime::Ambiguous),
        ("3/31/25 14:05 CST", NoTime::Abbreviation),
    ] {
        assert_eq!(read("UTC", text), Err(why), "{text}");
    }
}

#[test]
fn a_zone_applies_only_where_the_text_has_no_offset() {
    for (zone, text, expected) in [
        ("+05:30", "2025-01-15 12:00", "2025-01-15T06:30:00.000Z"),
        ("America/Chicago", "2025-01-15 12:00", "2025-01-15T18:00:00.000Z"),
        ("America/Chicago", "2025-07-15", "2025-07-15T05:00:00.000Z"),
        ("America/Chicago", "2025-07-15 12:00Z", "2025-07-15T12:00:00.000Z"),
        ("America/Chicago", "1743429900", "2025-03-31T14:05:00.000Z"),
        ("America/Chicago", "2025-03-09 02:30", "2025-03-09T08:30:00.000Z"),
        ("America/Chicago", "2025-11-02 01:30", "2025-11-02T06:30:00.000Z"),
        ("America/Chicago", "2025-11-02 01:30 CST", "2025-11-02T07:30:00.000Z"),
    ] {
        assert_eq!(read(zone, text).as_deref(), Ok(expected), "{text} in {zone}");
    }
    assert!("Chicago".parse::<Zone>().unwrap_err().contains("America/Chicago"));
}

#[test]
fn a_deciding_value_in_any_part_settles_the_column() {
    let tally = |values: &[&str]| {
        let mut whole = OrderTally::default();
        for value in values.iter().map(|value| value.as_bytes()) {
            let mut part = OrderTally::default();
            part.note(value, reader("UTC").read(value).unwrap());
            whole.merge(part);
        }
        whole.settle()
    };
    assert_eq!(tally(&["3/4/25", "3/31/25"]), Ok(Some(DateOrder::Mdy)));
    assert_eq!(tally(&["31/3/25", "3/4/25"]), Ok(Some(DateOrder::Dmy)));
    assert_eq!(tally(&["2025-03-04", "4/4/25"]), Ok(None));
    assert_eq!(tally(&["3/4/25", "2025-03-31"]), Err(OrderError::Undecided("3/4/25".into())));
    assert!(matches!(tally(&["3/4/25", "3/31/25", "31/3/25"]), Err(OrderError::Mixed { .. })));
}

#[test]
fn a_declared_order_is_held_to() {
    let reader = TimeReader::new(&Zone::default(), Some(DateOrder::Dmy));
    assert_eq!(reader.read_alone(b"3/4/25").map(rfc3339).unwrap(), "2025-04-03T00:00:00.000Z");
    assert_eq!(reader.read_alone(b"3/31/25"), Err(NoTime::WrongOrder));
}

#[test]
fn arguments_may_be_ages() {
    let argument = |text| reader("UTC").argument(text, 1_000_000_000);
    assert_eq!(argument("90s"), Ok(999_910_000));
    assert_eq!(argument("1h30m"), Ok(994_600_000));
    assert_eq!(argument("7d"), Ok(395_200_000));
    assert_eq!(argument("now"), Ok(1_000_000_000));
    assert_eq!(argument("1970-01-02"), Ok(86_400_000));
    assert_eq!(argument("-5m"), Err(NoTime::Unknown));
    assert_eq!(argument("90"), Err(NoTime::Unknown));
}

#[test]
fn printed_times_read_back_and_damaged_ones_never_panic() {
    let (mut random, reader) = (fastrand::Rng::with_seed(1), reader("Europe/London"));
    for _ in 0..20_000 {
        let time_ms = random.i64(-2_000_000_000_000..8_000_000_000_000);
        let mut text = rfc3339(time_ms).into_bytes();
        assert_eq!(reader.read_alone(&text), Ok(time_ms));
        for _ in 0..random.usize(1..6) {
            let at = random.usize(..text.len());
            text[at] = *random.choice(b"09999 -/:.+TZ\xff").unwrap();
        }
        let _ = reader.read(&text[..random.usize(..=text.len())]);
    }
}

//! Spellings that users bring, each with its right answer.

use numdip_number::NoNumber::{self, *};
use numdip_number::{Number, Numbers, Options, Reader, Region, Renumbering};

fn region(name: &str) -> Options {
    Options { region: (!name.is_empty()).then(|| name.parse().unwrap()), ..Options::default() }
}

fn read(options: &Options, text: &str) -> Result<String, NoNumber> {
    Reader::new(options).read(text.as_bytes()).map(|number| number.to_string())
}

#[track_caller]
fn assert_reads(options: &Options, text: &str, key: &str) {
    assert_eq!(read(options, text).as_deref(), Ok(key), "{text:?} with {options:?}");
}

#[test]
fn any_spelling_gives_one_key() {
    for (name, text, key) in [
        ("KE", "0722000000", "+254722000000"),
        ("KE", "254722000000", "+254722000000"),
        ("KE", "+254 722 000 000", "+254722000000"),
        ("KE", "722000000", "+254722000000"),
        ("KE", "0110123456", "+254110123456"),
        ("US", "(202) 555-0143", "+12025550143"),
        ("US", "1-202-555-0143", "+12025550143"),
        ("US", "202.555.0143 x12", "+12025550143"),
        ("US", "011442079460123", "+442079460123"),
        ("US", "442079460123", "+442079460123"),
        ("US", "2990550143", "+12990550143"),
        ("US", "sip:+12025550143;npdi;rn=+13035550100@192.0.2.1:5060", "+12025550143"),
        ("US", r#""Line 2" <sip:2025550143@pbx.example>"#, "+12025550143"),
        ("US", "tel:5550143;phone-context=+1202", "+12025550143"),
        ("US", "%2B12025550143", "+12025550143"),
        ("US", "12025550143%E2%80%AC", "+12025550143"),
        ("US", "2025550143.0", "+12025550143"),
        ("US", "2.025550143E9", "+12025550143"),
        ("US", r#"="2025550143""#, "+12025550143"),
        ("GB", "020 7946 0123", "+442079460123"),
        ("GB", "+44 (0)20 7946 0123", "+442079460123"),
        ("GB", "442079460123*55#", "+442079460123"),
        ("RU", "88001230045", "+78001230045"),
        ("RU", "+78001230045", "+78001230045"),
        ("IT", "3935550142", "+393935550142"),
        ("IT", "+39 06 5550 1234", "+390655501234"),
        ("BR", "55991230045", "+5555991230045"),
        ("FR", "+33 (0)1 99 00 12 34", "+33199001234"),
        ("AR", "0111555501234", "+5491155501234"),
        ("MX", "+5215555501234", "+525555501234"),
        ("EG", "٠١٠٠١٢٣٤٥٦٧", "+201001234567"),
        ("", "0044 20 7946 0123", "+442079460123"),
        ("", "442079460123", "+442079460123"),
        ("DE", "4915123456789", "+4915123456789"),
        ("US", "4522334455", "+14522334455"),
        ("AU", "0011442079460123", "+442079460123"),
        ("KE", "000442079460123", "+442079460123"),
        ("US", "2025550143, ext. 12", "+12025550143"),
        ("US", "2025550143;ext=12", "+12025550143"),
        ("US", "2025550143#", "+12025550143"),
        ("US", "2,025,550,143", "+12025550143"),
        ("US", "2025550143,00", "+12025550143"),
        ("US", "202555.0000", "+12025550000"),
        ("US", "'+1.2025550143", "+12025550143"),
        ("US", "\u{202a}+1 (202) 555\u{2011}0143\u{202c}\u{a0}", "+12025550143"),
        ("US", "SIP:%2b12025550143@pbx.example;user=phone", "+12025550143"),
        ("US", "tel:2025550143;phone-context=pbx.example", "+12025550143"),
        ("US", "0044 20 7946 0123", "+442079460123"),
        ("AU", "0014155550143", "+14155550143"),
        ("JP", "０３－１２３４－５６７８", "+81312345678"),
        ("MX", "5215555501234", "+525555501234"),
        ("MX", "12025550143", "+12025550143"),
        ("", "+0044 20 7946 0123", "+442079460123"),
    ] {
        assert_reads(&region(name), text, key);
    }
}

#[test]
fn what_is_no_number_says_why() {
    for (name, text, reason) in [
        ("", "0722000000", NeedsRegion),
        ("US", "4.42079E+11", Destroyed),
        ("US", "555-0143", LocalOnly),
        ("US", "911", TooShort),
        ("US", "*97", TooShort),
        ("US", "anonymous", Withheld),
        ("US", "+266696687", Withheld),
        ("US", "0000000000", Withheld),
        ("US", "20255A0143", NotDigits),
        ("US", "+1202555014312345678", TooLong),
        ("DE", "1001", TooShort),
        ("KE", "266696687", Withheld),
        ("US", "+10000000000", Withheld),
        ("US", " - ", Empty),
        ("US", "", Empty),
        ("US", "4,42079E+11", Destroyed),
        ("US", "sip:Anonymous@anonymous.invalid", Withheld),
        ("US", "sip:192.168.100.1", NotDigits),
        ("US", "2025550143;2025550144", NotDigits),
        ("US", "2025550143, 2025550144", NotDigits),
        ("US", "1-800-FLOWERS", NotDigits),
        ("US", "202+5550143", NotDigits),
        ("US", "202555014", WrongLength),
        ("US", "+9991234567", UnknownCountry),
        ("", "3035550100", NeedsRegion),
    ] {
        assert_eq!(read(&region(name), text), Err(reason), "{text:?} in {name:?}");
    }
}

#[test]
fn a_tech_prefix_goes_only_where_a_number_is_left() {
    let options = Options { strip_prefix: Some("7701".into()), ..region("US") };
    assert_reads(&options, "7701#12025550143", "+12025550143");
    assert_reads(&options, "770112025550143", "+12025550143");
    assert_reads(&options, "7701550143", "+17701550143");
    assert_reads(&options, "sip:7701*2025550143@pbx.example", "+12025550143");
    assert_eq!(read(&options, "7701#550143"), Err(WrongLength));
}

#[test]
fn a_declaration_settles_bare_digits() {
    let national = Options { numbers: Some(Numbers::National), ..region("GB") };
    assert_reads(&national, "442079460123", "+442079460123");
    assert_eq!(read(&national, "+12025550143"), Err(OtherCountry));
    assert_eq!(read(&national, "12025550143"), Err(WrongLength));
    let international = Options { numbers: Some(Numbers::International), ..region("US") };
    assert_reads(&international, "4522334455", "+4522334455");
}

#[test]
fn any_length_stops_at_fifteen_digits_and_at_local_numbers() {
    let options = Options { any_length: true, ..region("US") };
    assert_reads(&options, "+120255501431234", "+120255501431234");
    assert_eq!(read(&options, "+1202555014312345"), Err(TooLong));
    assert_eq!(read(&options, "555-0143"), Err(LocalOnly));
    assert_eq!(read(&options, "+12025"), Err(TooShort));
}

#[test]
fn renumberings_apply_only_when_named() {
    let both =
        Options { renumber: vec![Renumbering::Brazil, Renumbering::Argentina], ..region("US") };
    for (old, new) in [("+551187654321", "+5511987654321"), ("+541155501234", "+5491155501234")] {
        assert_reads(&region("US"), old, old);
        assert_reads(&both, old, new);
        assert_reads(&both, &old[1..], new);
        assert_reads(&both, new, new);
    }
    assert_reads(&both, "+551132654321", "+551132654321");
}

#[test]
fn prefixes_are_international_digits() {
    for (name, text, prefix) in [
        ("", "44", Ok("+44")),
        ("", "0044 20", Ok("+4420")),
        ("", "011447", Ok("+447")),
        ("CA", "011447", Ok("+447")),
        ("GB", "+1 (202)", Ok("+1202")),
        ("", "4420.0", Ok("+4420")),
        ("", "52155", Ok("+5255")),
        ("GB", "0113", Err(NationalPrefix)),
        ("", "6138,39", Err(NotDigits)),
        ("", "44-20;21", Err(NotDigits)),
        ("", "1234567890123456", Err(TooLong)),
        ("", "", Err(Empty)),
    ] {
        let read = Reader::new(&region(name)).read_prefix(text.as_bytes());
        assert_eq!(read.map(|prefix| prefix.to_string()), prefix.map(String::from), "{text:?}");
    }
}

#[test]
fn keys_know_their_country() {
    let reader = Reader::default();
    let toronto = reader.read(b"+14165550143").unwrap();
    assert_eq!((toronto.country_code(), toronto.region()), (Some(1), "ca".parse().ok()));
    assert_eq!(Number::from_digits(80_012_345_678).unwrap().region(), None);
    let prefix = |text: &str| reader.read_prefix(text.as_bytes()).unwrap();
    assert_eq!([prefix("2").country_code(), prefix("20").country_code()], [None, Some(20)]);
    assert!(prefix("1416").covers(toronto) && !prefix("141655501431").covers(toronto));
    assert!(reader.is_bare(b"44 20") && !reader.is_bare(b"+4420") && !reader.is_bare(b"004420"));
    assert!("UK".parse::<Region>().unwrap_err().to_string().contains("GB"));
}

#[test]
fn no_bytes_cause_a_panic() {
    let pieces = "0 00 1 44 521 2025550143 + % %2B ; < > sip: @ . E , x # * \u{660} =\" \" e+99";
    let pieces: Vec<_> = pieces.split(' ').map(str::as_bytes).chain([&b"\xe2"[..], b" "]).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let regions: Vec<_> = Region::all().collect();
    for _ in 0..50_000 {
        let region = random.choice(&regions).copied();
        let reader =
            Reader::new(&Options { region, any_length: random.bool(), ..Options::default() });
        let text = (0..random.usize(..8)).flat_map(|_| pieces[random.usize(..pieces.len())]);
        let text: Vec<u8> = text.copied().collect();
        assert!(reader.read(&text).ok().is_none_or(|number| (7..=15).contains(&number.len())));
        assert!(reader.read_prefix(&text).ok().is_none_or(|prefix| prefix.len() <= 15));
    }
}

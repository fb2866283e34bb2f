//! Holds the compiled plans to libphonenumber in every region, on seeded variations of the
//! library's own example numbers.

use fastrand::Rng;
use numdip_number::{Number, Options, Reader, Region};
use rlibphonenumber::{
    CountryCodeSource, NumberLengthType, PHONE_NUMBER_UTIL as LIBRARY, ParseError, PhoneNumber,
    PhoneNumberFormat, PhoneNumberType,
};

const TYPES: [PhoneNumberType; 5] = [
    PhoneNumberType::FixedLine,
    PhoneNumberType::Mobile,
    PhoneNumberType::TollFree,
    PhoneNumberType::PremiumRate,
    PhoneNumberType::VoIP,
];

/// Trunk prefixes, carrier codes and exit codes from around the world.
const LEADS: [&str; 12] = ["", "", "0", "1", "8", "06", "011", "810", "0011", "015", "9021", "03"];

/// The rules of `docs/numbers.md` for plain digits, with every judgement left to the library.
fn expected(text: &str, region: rlibphonenumber::Region) -> Option<PhoneNumber> {
    let international = |digits: &str| parse(&format!("+{digits}"), None).ok();
    if let Some(digits) = text.strip_prefix('+') {
        return international(digits).filter(is_accepted);
    }
    let dialled = parse(text, Some(region));
    let own_exit = match &dialled {
        Ok(number) => number.country_code_source() == CountryCodeSource::FromNumberWithIdd,
        Err(error) => ["Idd", "CountryCode"].iter().any(|kind| format!("{error:?}").contains(kind)),
    };
    let dialled = dialled.ok();
    if own_exit || text.starts_with("00") {
        let by_own_exit = dialled.filter(|number| own_exit && is_accepted(number));
        return by_own_exit.or_else(|| international(text.strip_prefix("00")?).filter(is_accepted));
    }
    let home = LIBRARY.get_country_code_for_region(region)?;
    let is_valid = |number: &PhoneNumber| LIBRARY.is_valid_number(number);
    let foreign = international(text).filter(|foreign| {
        let may_be_foreign =
            foreign.country_code == home || !dialled.as_ref().is_some_and(is_valid);
        is_valid(foreign) && may_be_foreign && !(home == 1 && text.len() == 10)
    });
    foreign.or(dialled).filter(is_accepted)
}

/// The library's reading, less the 1 that used to follow Mexico's country code.
fn parse(text: &str, region: Option<rlibphonenumber::Region>) -> Result<PhoneNumber, ParseError> {
    let mut number = LIBRARY.parse_and_keep_raw_input(text, region)?;
    let had_code = number.country_code_source() != CountryCodeSource::FromDefaultCountry;
    if had_code && e164(&number).strip_prefix("+521").is_some_and(|rest| rest.len() == 10) {
        number = LIBRARY.parse_and_keep_raw_input(text.replacen("521", "52", 1), region)?;
    }
    Ok(number)
}

fn is_accepted(number: &PhoneNumber) -> bool {
    let possible =
        LIBRARY.is_possible_number_with_reason(number) == Ok(NumberLengthType::IsPossible);
    let sized = (7..=15).contains(&(e164(number).len() - 1));
    (possible || LIBRARY.is_valid_number(number)) && sized && number.national_number != 0
}

fn e164(number: &PhoneNumber) -> String {
    LIBRARY.format(number, PhoneNumberFormat::E164).into_owned()
}

/// Changes, drops or adds a few digits, to land on both sides of the plan's edges.
fn vary(digits: &str, random: &mut Rng) -> String {
    let mut digits: Vec<char> = digits.chars().collect();
    for _ in 0..random.usize(..3) {
        let place = random.usize(..digits.len().min(5));
        match random.u8(..6) {
            0 if digits.len() > 3 => drop(digits.remove(place)),
            1 => digits.insert(place, random.digit(10)),
            2 => digits = digits.split_off(place),
            _ => digits[place] = random.digit(10),
        }
    }
    digits.into_iter().collect()
}

fn examples(region: rlibphonenumber::Region) -> Vec<PhoneNumber> {
    let example = |kind| LIBRARY.get_example_number_for_type_and_region(region, kind).ok();
    TYPES.into_iter().filter_map(example).collect()
}

#[test]
fn every_region_reads_as_libphonenumber_does() {
    let rounds = std::env::var("NUMDIP_TEST_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap());
    let mut random = Rng::with_seed(164);
    let everywhere: Vec<_> = LIBRARY.get_supported_regions().collect();
    assert_eq!(Region::all().count(), everywhere.len());
    let mut accepted = 0;
    for ours in Region::all() {
        let theirs = rlibphonenumber::Region::from_code(&ours.to_string()).unwrap();
        let reader = Reader::new(&Options { region: Some(ours), ..Options::default() });
        let code = ours.country_code();
        for example in examples(theirs).iter().flat_map(|example| [example].repeat(rounds)) {
            let national = LIBRARY.format(example, PhoneNumberFormat::National);
            let national: String = national.chars().filter(char::is_ascii_digit).collect();
            let significant = &e164(example)[1 + code.to_string().len()..];
            let body = vary(if random.bool() { &national } else { significant }, &mut random);
            let lead = LEADS[random.usize(..LEADS.len())];
            let text = match random.u8(..6) {
                0 => format!("+{code}{body}"),
                1 => format!("{code}{body}"),
                2 => format!("{lead}{}{body}", random.u16(1..100)),
                3 => format!("{lead}{body}"),
                _ => body,
            };
            let read = reader.read(text.as_bytes()).ok();
            let expected = expected(&text, theirs);
            assert_eq!(
                read.map(|key| key.to_string()),
                expected.as_ref().map(e164),
                "{text} in {ours}"
            );
            if let Some((read, expected)) = read.zip(expected) {
                assert_same_range(read, &expected);
                accepted += 1;
            }
        }
    }
    assert!(accepted > everywhere.len() * rounds, "only {accepted} variations were numbers");
}

fn assert_same_range(ours: Number, theirs: &PhoneNumber) {
    assert_eq!(ours.is_valid(), LIBRARY.is_valid_number(theirs), "{ours}");
    if let Some(region) = LIBRARY.get_region_for_number(theirs) {
        let named = ours.region().map_or("001".to_owned(), String::from);
        assert_eq!(rlibphonenumber::Region::from_code(&named).unwrap(), region, "{ours}");
    }
}

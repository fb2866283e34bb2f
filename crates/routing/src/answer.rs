//! A decision, as it is told to whoever asked.

use numdip_events::{Call, Route};
use numdip_rating::push_decimal;
use numdip_records::write::push_json_string;

use crate::{Carrier, Plan};

impl Plan {
    /// Whether numbers are dipped before they are routed.
    pub fn dips(&self) -> bool {
        self.portability.is_some()
    }

    /// The settings of a route's carrier, unless it has been taken out of them since.
    pub fn carrier_of(&self, route: &Route) -> Option<&Carrier> {
        self.supplier(route.carrier).map(|supplier| &supplier.carrier)
    }

    /// Appends what to dial at a carrier.
    pub fn write_number(&self, call: &Call, carrier: Option<&Carrier>, out: &mut Vec<u8>) {
        let home_code = self.reader.options().region.map(|region| region.country_code());
        out.extend_from_slice(carrier.map_or("", |it| &it.tech_prefix).as_bytes());
        match call.called.number() {
            Some(number) => carrier
                .and_then(|it| it.number_format)
                .unwrap_or_default()
                .write(number, home_code, out),
            None => call.called.write_to(out),
        }
    }

    /// Appends a call's decision as a line of JSON.
    pub fn write_json(&self, call: &Call, out: &mut Vec<u8>) {
        let mut text = Vec::new();
        let field = |out: &mut Vec<u8>, name: &str, value: Option<&[u8]>| {
            out.extend_from_slice(name.as_bytes());
            match value {
                Some(value) => push_json_string(out, &String::from_utf8_lossy(value)),
                None => out.extend_from_slice(b"null"),
            }
        };
        if let Some(refusal) = call.refusal() {
            field(out, r#"{"allow":false,"rule":"#, Some(refusal.rule.as_bytes()));
            field(out, r#","reason":"#, Some(refusal.reason.as_bytes()));
            return out.extend_from_slice(b"}\n");
        }
        call.lrn.write_to(&mut text);
        field(out, r#"{"allow":true,"lrn":"#, Some(&text[..]).filter(|it| !it.is_empty()));
        out.extend_from_slice(br#","max_seconds":"#);
        push_decimal(out, call.max_seconds.into(), 0);
        out.extend_from_slice(br#","routes":["#);
        for route in call.routes() {
            let carrier = self.carrier_of(route);
            field(out, r#"{"carrier":"#, Some(route.carrier.as_bytes()));
            text.clear();
            field(
                out,
                r#","rate":"#,
                route.tariff.map(|tariff| tariff.rate.write_to(&mut text)).map(|()| &text[..]),
            );
            text.clear();
            self.write_number(call, carrier, &mut text);
            field(out, r#","number":"#, Some(&text));
            out.extend_from_slice(br#","hosts":["#);
            for (place, host) in carrier.iter().flat_map(|it| &it.hosts).enumerate() {
                field(out, if place > 0 { "," } else { "" }, Some(host.as_bytes()));
            }
            out.extend_from_slice(b"]},");
        }
        out.pop_if(|last| *last == b',');
        out.extend_from_slice(b"]}\n");
    }
}

//! The same data, as `json.dump` writes it.

use std::{
    cell::Cell,
    fmt,
    io::{self, BufReader, Read},
};

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{
    Data, DataFault, MAX_DEPTH, Value,
    builder::{BATCH, Builder, Put},
};
use crate::{history::printable, workload::Problem};

/// The parser holds all of a string.
const LONGEST_VALUE: u64 = 16 << 20;

#[derive(Default)]
struct Progress {
    read: Cell<u64>,
    at_last_value: Cell<u64>,
}

struct Counted<'a, R>(R, &'a Progress);

struct Parser<'a> {
    builder: Builder,
    progress: &'a Progress,
    depth: usize,
    fault: Option<DataFault>,
}

pub(super) fn read(input: impl Read) -> Result<Data, Problem> {
    let progress = &Progress::default();
    let mut parser = Parser { builder: Builder::default(), progress, depth: 0, fault: None };
    let input = BufReader::with_capacity(1 << 16, Counted(input, progress));
    let mut json = serde_json::Deserializer::from_reader(input);
    let root = match (&mut parser).deserialize(&mut json).and_then(|root| json.end().map(|()| root))
    {
        Ok(root) => Some(root),
        Err(_) if let Some(fault) = parser.fault => return Err(fault.into()),
        Err(error) if error.is_eof() => None,
        Err(error) if error.is_io() => return Err(io::Error::from(error).into()),
        Err(error) => return Err(DataFault::BadJson(printable(&error.to_string())).into()),
    };
    Ok(parser.builder.finish(root, progress.read.get()))
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let Progress { read, at_last_value } = self.1;
        if read.get() - at_last_value.get() > LONGEST_VALUE {
            return Err(io::Error::other(
                "a value is over the limit of 16 MiB, which none of a snapshot is",
            ));
        }
        self.0.read(into).inspect(|bytes| read.set(read.get() + *bytes as u64))
    }
}

impl Parser<'_> {
    fn made<E: de::Error>(&mut self, value: Result<Option<Value>, DataFault>) -> Result<Value, E> {
        let read = self.progress.read.get();
        self.progress.at_last_value.set(read);
        let value = self.builder.check(read).and(value).map(|value| value.unwrap_or(Value::OTHER));
        value.map_err(|fault| E::custom(self.fault.insert(fault)))
    }

    /// Gives `put` the parts that `next` reads, a batch at a time.
    fn container<T, E: de::Error>(
        &mut self,
        mut container: Value,
        mut next: impl FnMut(&mut Self) -> Result<Option<T>, E>,
        put: Put<T>,
    ) -> Result<Value, E> {
        if self.depth == MAX_DEPTH {
            return self.made(Err(DataFault::TooDeep));
        }
        self.depth += 1;
        let (mut batch, mut has_more) = (Vec::new(), true);
        while has_more {
            let part = next(self)?;
            has_more = part.is_some();
            batch.extend(part);
            if batch.len() == BATCH || !has_more {
                let filled = put(&mut self.builder, container, &batch);
                container = self.made(filled)?;
                batch.clear();
            }
        }
        self.depth -= 1;
        Ok(container)
    }
}

impl<'de> DeserializeSeed<'de> for &mut Parser<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Parser<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::OTHER)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(Value::of_number(truth.into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::of_number(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.try_into().map_or(Value::OTHER, Value::of_number))
    }

    fn visit_f64<E>(self, _: f64) -> Result<Value, E> {
        Ok(Value::OTHER)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        let text = self.builder.text(text.as_bytes());
        self.made(text.map(Some))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        self.container(Value::EMPTY_LIST, |parser| items.next_element_seed(parser), Builder::append)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let next = |parser: &mut Parser<'_>| {
            let key = fields.next_key_seed(&mut *parser)?;
            key.map(|key| Ok([key, fields.next_value_seed(parser)?])).transpose()
        };
        self.container(Value::EMPTY_DICT, next, Builder::set)
    }
}

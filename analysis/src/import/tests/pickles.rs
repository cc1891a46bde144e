use serde_json::Value as Json;

use super::*;
use crate::import::data::{Data, Value};

/// `value` in protocol 4, with Python's opcodes for lists and dicts.
pub fn pickled(value: &Json) -> Vec<u8> {
    fn opcodes(value: &Json) -> Vec<u8> {
        let parts: [&[u8]; 3] = match value {
            Json::Null => [b"N", b"", b""],
            Json::Bool(truth) => [&[0x89 - u8::from(*truth)], b"", b""],
            Json::Number(number) => [b"\x8a\x08", &number.as_i64().unwrap().to_le_bytes(), b""],
            Json::String(text) => [b"X", &(text.len() as u32).to_le_bytes(), text.as_bytes()],
            Json::Array(items) => {
                [b"]\x94(", &Vec::from_iter(items.iter().flat_map(opcodes)), b"e"]
            }
            Json::Object(fields) => {
                // PyTorch writes the segments before the events.
                let pairs = fields
                    .iter()
                    .rev()
                    .map(|(key, value)| [opcodes(&key[..].into()), opcodes(value)]);
                [b"}\x94(", &pairs.flatten().flatten().collect::<Vec<_>>(), b"u"]
            }
        };
        parts.concat()
    }
    [b"\x80\x04", &opcodes(value)[..], b"."].concat()
}

/// What Python's `pickle.dumps` gives for `{"n": [1, 300, 70000, 2**40, -1], "a": s, "b": s,
/// "t": (1, 2), "x": [None, 0.5, True]}`, where `s` is one list, `["é"]`.
const FROM_PYTHON: [&[u8]; 2] = [
    b"\x80\x02}q\0(X\x01\0\0\0nq\x01]q\x02(K\x01M,\x01Jp\x11\x01\0\x8a\x06\0\0\0\0\0\x01J\xff\
      \xff\xff\xffeX\x01\0\0\0aq\x03]q\x04X\x02\0\0\0\xc3\xa9q\x05aX\x01\0\0\0bq\x06h\x04X\x01\
      \0\0\0tq\x07K\x01K\x02\x86q\x08X\x01\0\0\0xq\x09]q\x0a(NG?\xe0\0\0\0\0\0\0\x88eu.",
    b"\x80\x05\x95S\0\0\0\0\0\0\0}\x94(\x8c\x01n\x94]\x94(K\x01M,\x01Jp\x11\x01\0\x8a\x06\0\
      \0\0\0\0\x01J\xff\xff\xff\xffe\x8c\x01a\x94]\x94\x8c\x02\xc3\xa9\x94a\x8c\x01b\x94h\x04\
      \x8c\x01t\x94K\x01K\x02\x86\x94\x8c\x01x\x94]\x94(NG?\xe0\0\0\0\0\0\0\x88eu.",
];

#[test]
fn what_python_writes_is_read() {
    for bytes in FROM_PYTHON {
        let data = Data::of_pickle(bytes).unwrap();
        let root = data.fields(data.root.unwrap()).unwrap();
        let numbers =
            |key| Vec::from_iter(root.items(key).unwrap().iter().copied().map(Value::number));
        assert_eq!(numbers("n"), [Some(1), Some(300), Some(70_000), Some(1 << 40), None]);
        assert_eq!(numbers("t"), [Some(1), Some(2)]);
        assert_eq!(numbers("x"), [None, None, Some(1)]);
        assert_eq!(root.get("a"), root.get("b"));
        assert_eq!(data.text(root.items("b").unwrap()[0]), "é".as_bytes());
    }
}

#[test]
fn every_way_to_run_code_is_refused() {
    for opcode in *b"c\x93RbioPQ\x81\x82\x83\x84\x92" {
        let file = [b"\x80\x04\x8c\x08builtins\x8c\x05print", &[opcode][..], b"."].concat();
        assert!(refusal(file).starts_with("file: at byte 19 the pickle asks to run Python code"));
    }
}

#[test]
fn limits_and_wrong_pickles_are_named() {
    let deep = [&b"\x80\x04"[..], &b"](".repeat(65)].concat();
    for (file, message) in [
        (&deep[..], "deeper than the limit of 64"),
        (b"\x80\x06}.", "has protocol 6, and this Tenure reads up to 5"),
        (b"\x80\x04}r\xff\xff\xff\xff.", "damaged at byte 3"),
        (b"\x80\x04h\x00.", "damaged at byte 2"),
        (b"\x80\x04\x8d\xff\xff\xff\xff\xff\xff\xff\xff", "over the limit of 4 GiB"),
        (b"\x80\x04X\xff\xff\xff\x00a", "is cut off, with no whole"),
        (b"\x80\x04}.", "not a PyTorch memory snapshot: it has no `segments`"),
        // A list that holds itself.
        (b"\x80\x04]\x94h\x00a.", "a segment has no valid `address`"),
    ] {
        assert!(refusal(file).contains(message), "{}", refusal(file));
    }
}

#[test]
fn a_memo_cannot_make_a_small_file_large() {
    let block = b"}\x94(\x8c\x04sizeK\x00\x8c\x05state\x8c\x08inactiveu";
    let blocks = [&b"]("[..], block, &b"h\x01".repeat(20_000), b"e"].concat();
    let fields = b"}\x94(\x8c\x07addressK\x00\x8c\x0atotal_sizeK\x00\x8c\x06blocks";
    let file =
        [&b"\x80\x04]("[..], fields, &blocks, b"u", &b"h\x00".repeat(20_000), b"e."].concat();
    assert!(refusal(file).contains("repeats its own parts"));
}

#[test]
fn nesting_without_marks_needs_no_stack() {
    let tuples = [&b"\x80\x04N"[..], &[0x85; 200_000], b"."].concat();
    assert!(refusal(tuples).contains("not a PyTorch memory snapshot"));
}

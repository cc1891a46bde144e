use std::io::{self, Cursor, Write};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, write::GzEncoder};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::{pickles::pickled, snapshots::from_mid_run, *};

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut output = GzEncoder::new(Vec::new(), Compression::fast());
    output.write_all(bytes).unwrap();
    output.finish().unwrap()
}

fn zipped(method: CompressionMethod, files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut output = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        output.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        output.write_all(bytes).unwrap();
    }
    output.finish().unwrap().into_inner()
}

fn page(pickle: &[u8]) -> Vec<u8> {
    let files = format!(
        r#"[{{"name": "snapshot.pickle", "base64": "{}"}}]"#,
        STANDARD.encode([pickle, &[0]].concat())
    );
    format!("\n<!DOCTYPE html>\n<html><script>import x from 'https://a'\nconst local_files = {files}\n</script>").into()
}

#[test]
fn a_snapshot_is_the_same_however_it_is_shared() {
    let (pickle, json) = (pickled(&from_mid_run()), format!("{:#}", from_mid_run()));
    let report = |file: &[u8]| serde_json::to_string(&Report::new(&history(file))).unwrap();
    let from_a_mac =
        [("run/a.pickle", &pickle[..]), ("__MACOSX/run/._a.pickle", b"x"), ("run/notes.txt", b"x")];
    let shapes = [
        gzipped(&pickle),
        zipped(CompressionMethod::Deflated, &from_a_mac),
        zipped(CompressionMethod::Stored, &[("snapshot", &gzipped(&page(&pickle)))]),
        page(&pickle),
        gzipped(json.as_bytes()),
        format!("\u{feff}{json}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        json.into_bytes(),
    ];
    for (index, shape) in shapes.iter().enumerate() {
        assert_eq!(report(shape), report(&pickle), "{index}");
    }
}

#[test]
fn what_holds_no_snapshot_or_is_damaged_says_so() {
    let (pickle, stored) = (pickled(&from_mid_run()), CompressionMethod::Stored);
    let flipped = |mut file: Vec<u8>, at: usize| {
        file[at] ^= 1;
        file
    };
    let (archive, gzip) = (zipped(stored, &[("a.pickle", &pickle)]), gzipped(&pickle));
    let name = archive.windows(8).position(|it| it == b"model.py").unwrap();
    for (file, message) in [
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:1\nsize 9\n".into(),
            "a Git LFS pointer",
        ),
        (b"<!DOCTYPE html><html>let alloc_data = {}".into(), "a web page with no snapshot"),
        (
            zipped(stored, &[("a.pickle", b""), ("b.pickle", b"")]),
            "2 files, not one; unpack it, and open one of them, such as \"a.pickle\"",
        ),
        (zipped(stored, &[("model/data.pkl", b""), ("model/version", b"")]), "a checkpoint"),
        (zipped(stored, &[("[Content_Types].xml", b"")]), "a workbook"),
        (archive[..archive.len() / 2].into(), "the zip file cannot be read"),
        (flipped(archive, name), "the zip file is damaged"),
        (flipped(gzip.clone(), gzip.len() - 6), "checksum"),
        ((0..6).fold(pickle, |file, _| gzipped(&file)), "packed over and over"),
        (br#"{"segments": [}"#.into(), "the JSON is damaged: expected value at line 1"),
        (format!(r#"{{"segments": {}"#, "[".repeat(99)).into(), "deeper than the limit"),
    ] {
        assert!(refusal(&file).contains(message), "{message}: {}", refusal(&file));
    }
}

#[test]
fn a_file_of_one_opcode_without_end_is_refused_early() {
    for opcode in *b"]}N)\x94\x88(" {
        let mut endless = b"\x80\x04]".chain(io::repeat(opcode)).take(u64::MAX);
        assert!(read("file".as_ref(), &mut endless, None).is_err());
        assert!(u64::MAX - endless.limit() < 16 << 20, "{opcode}");
    }
    let text = br#"{"segments": ""#.chain(io::repeat(b'a'));
    assert!(
        read("file".as_ref(), text, None).err().unwrap().to_string().contains("limit of 16 MiB")
    );
}

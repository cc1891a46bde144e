use super::*;

const EVENTS: &str = "op,id,bytes\nalloc,a,1024\nalloc,b,37632\nfree,a,\nalloc,a,0\nfree,b,\n";
const INTERVALS: &str = "id,lower,upper,size\nlate,5,9,1024\nearly,0,5,37632\nlong,0,9,8\n";

fn steps(file: &[u8]) -> Result<Vec<Step>, FileError> {
    let mut workload = open(file)?;
    std::iter::from_fn(|| workload.next_step().transpose()).collect()
}

fn actions(file: &[u8]) -> Vec<Action> {
    let steps = steps(file).unwrap_or_else(|error| panic!("{error}: {}", file.escape_ascii()));
    steps.into_iter().map(|step| step.action).collect()
}

fn allocate(buffer: u64, id: &str, bytes: u64) -> Action {
    Action::Allocate { buffer, bytes, kind: MemoryKind::Device, label: Some(id.into()) }
}

fn free(buffer: u64) -> Action {
    Action::Free { buffer }
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn events_come_in_the_order_of_the_file() {
    let expected =
        [allocate(0, "a", 1024), allocate(1, "b", 37632), free(0), allocate(2, "a", 0), free(1)];
    assert_eq!(actions(EVENTS.as_bytes()), expected);
}

#[test]
fn an_interval_ends_before_the_next_one_begins() {
    let (early, long) = (allocate(0, "early", 37632), allocate(1, "long", 8));
    let expected = [early, long, free(0), allocate(2, "late", 1024), free(1), free(2)];
    assert_eq!(actions(INTERVALS.as_bytes()), expected);
    assert_eq!(actions(format!("{INTERVALS}never,3,3,64").as_bytes()), expected);
}

#[test]
fn a_file_as_people_save_it_gives_the_clean_result() {
    for clean in [EVENTS, INTERVALS] {
        let (header, rows) = clean.split_once('\n').unwrap();
        let each_line = |change: &dyn Fn(&str) -> String| -> String {
            clean.lines().map(|line| change(line) + "\n").collect()
        };
        let gap = ",".repeat(header.matches(',').count());
        let texts = [
            clean.replace(',', ";"),
            clean.replace(',', "\t"),
            clean.replace(',', " , "),
            clean.replace('\n', "\r\n"),
            clean.replace('\n', "\r"),
            clean.replace('\n', "\n\n  \n,,\n"),
            clean.replace('\n', ",\n"),
            clean.trim_end().into(),
            clean.replace("alloc", "Alloc").replace("free", "ＦＲＥＥ"),
            clean.replace("1024", "1024.0"),
            clean.replace("37632", "\"37,632\""),
            clean.replace(',', ";").replace("37632", "37.632"),
            format!("\u{feff}{clean}"),
            format!("sep=:\n{}", clean.replace(',', ":")),
            format!("Memory, by \"id\n# exported today\n{gap}\n{clean}"),
            format!("```csv\n{clean}```\n"),
            format!("{}\n{rows}", header.to_uppercase()),
            format!("# {header}\n{gap}(bytes)\n{rows}# the end, at last\n{header}\n"),
            format!("{clean}Total{gap}38664\n"),
            each_line(&|line| format!("\"{}\"", line.replace(',', "\",\""))),
            each_line(&|line| format!("\"{}\"", line.replace(',', "\", \""))),
            each_line(&|line| line.rsplit(',').collect::<Vec<_>>().join(",")),
            each_line(&|line| format!("| {} |", line.replace(',', " | "))),
            format!("{header},note\n{}", rows.replace('\n', ",\"one,\ntwo\"\n")),
        ];
        let marked = format!("\u{feff}{clean}");
        let wide = [clean, &marked]
            .map(|text| [utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes)]);
        for file in texts.map(String::into_bytes).iter().chain(wide.as_flattened()) {
            assert_eq!(actions(file), actions(clean.as_bytes()), "{}", file.escape_ascii());
        }
    }
}

#[test]
fn utf16_pairs_survive_the_ends_of_chunks() {
    let rows = (0..3000).map(|row| format!("alloc,🦀🦀🦀{row},4\n"));
    let text = format!("op,id,bytes\n{}", String::from_iter(rows));
    assert_eq!(actions(&utf16(&text, u16::to_le_bytes)), actions(text.as_bytes()));
}

#[test]
fn a_fault_is_named_with_its_line_and_value() {
    let long = format!("alloc,\"{}", "x\n".repeat(40_000));
    let events = [
        ("free,7,", "line 2: id \"7\" is freed, but is not live"),
        ("alloc,7,4\rfree,7\r\n\nfree,7", "line 5: id \"7\" is freed, but is not live"),
        ("alloc,7,4\nalloc,7,4", "line 3: id \"7\" is allocated again, but is live since line 2"),
        ("alloc,7,4\nfree,7,8", "line 3: id \"7\" is freed with 8 bytes, but line 2 allocates 4"),
        ("alloc,7,-4", "line 2: `bytes` is \"-4\", which is negative"),
        ("alloc,7,99999999999999999999", "line 2: `bytes` is \"99999999999999999999\", which does"),
        ("alloc,7,1,024", "line 2: \"024\" is in a column that has no name"),
        (",,MiB\nalloc,7,4", "line 2: `op` is empty"),
        ("alloc,7", "line 2: `bytes` is empty"),
        ("alloc,,4", "line 2: `id` is empty"),
        ("alloc,1,4\nresize\u{1b}[2J,7,4", "line 3: `op` is \"resize\\u{1b}[2J\""),
        ("alloc,\"7,4\nfree,7,", "line 2: a quote opens and never closes"),
        (&long, "line 2: the row is over the limit"),
        ("", "there are no rows"),
    ]
    .map(|(rows, message)| (format!("op,id,bytes\n{rows}").into_bytes(), message));
    let others: [(&[u8], _); _] = [
        (b"id,lower,upper,size\na,5,4,1", "line 2: `upper` is 4, less than `lower`, 5"),
        (b"id,lower,upper,size\na,0,4,1\na,4,8,1", "line 3: id \"a\" is on line 2 too"),
        (
            b"title\nop,id,size\nalloc,1,4",
            "line 2: the header \"op,id,size\" has no column `bytes`",
        ),
        (b"id,upper,size\n1,2,3", "line 1: the header \"id,upper,size\" has no column `lower`"),
        (b"op,id,bytes,Bytes\n", "line 1: the header has two columns named `bytes`"),
        (b"op,id,bytes,lower,upper,size\n", "line 1: the header has both"),
        (b"alloc,1,4\n", "this is not a Tenure trace, and it has no CSV header"),
        (b"{\"traceEvents\": []}", "line 1: this is not a Tenure trace"),
        (br#"{"format":"tenure-trace","version":1.0}"#, "line 1: invalid type: floating point"),
        (
            b"{\"format\":\"tenure-trace\",\"version\":1}\r[0,\"end\"]\r",
            "line 1: trailing characters",
        ),
        (
            b"{\"format\":\"tenure-trace\",\"version\":999}",
            "line 1: the trace has format version 999",
        ),
        (b"", "the file is empty"),
        (b"\xef\xbb\xbf \r\n", "the file is empty"),
        (b"\x7fELF\x02\x01\x01\0\0\0\0\0", "this is a binary file"),
        (b"\x1f\x8b\x08\0", "it cannot be unpacked"),
        (b"\x80\x04}.", "this is a pickle"),
    ];
    for (file, message) in events.iter().map(|(file, message)| (&file[..], *message)).chain(others)
    {
        let error = steps(file).expect_err(message).to_string();
        assert!(error.starts_with(message), "{error:?} does not begin with {message:?}");
    }
}

#[test]
fn damaged_files_never_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut refused = 0;
    for round in 0..1000 {
        let mut file = [EVENTS, INTERVALS][round % 2].as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let byte = random.choice(b"\",;\r\n\0\xff\xe2-.e9 #").unwrap();
            file.insert(random.usize(..file.len()), *byte);
        }
        refused += usize::from(steps(&file).is_err());
    }
    assert!((300..1000).contains(&refused), "{refused} were refused");
}

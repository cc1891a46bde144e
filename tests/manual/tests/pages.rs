//! Checks every Markdown file of the repository, and the other files' references to the manual.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// The tags with which rustdoc compiles a block.
const RUST: [&str; 2] = ["rust", "rust,no_run"];
const OTHER_LANGUAGES: [&str; 10] =
    ["console", "csv", "cuda", "diff", "json", "python", "sh", "text", "toml", "wgsl"];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The path and text of each text file that git does not ignore.
fn files() -> Vec<(String, String)> {
    let arguments = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
    let listing = Command::new("git").args(arguments).current_dir(root()).output().unwrap();
    assert!(listing.status.success(), "{}", String::from_utf8_lossy(&listing.stderr));
    let read = |path: &str| Some((path.to_owned(), fs::read_to_string(root().join(path)).ok()?));
    String::from_utf8(listing.stdout).unwrap().split_terminator('\0').filter_map(read).collect()
}

#[derive(Default)]
struct Page {
    /// Each code block's tag, which is empty if it has none.
    tags: Vec<String>,
    links: Vec<String>,
    anchors: Vec<String>,
}

impl Page {
    fn parse(text: &str) -> Self {
        let (mut page, mut heading) = (Self::default(), String::new());
        for event in Parser::new_ext(text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(tag))) => {
                    page.tags.push(tag.to_string());
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => {
                    page.tags.push(String::new());
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Start(Tag::Heading { .. }) => heading.clear(),
                Event::Text(words) | Event::Code(words) => heading.push_str(&words),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&heading)),
                _ => {}
            }
        }
        page
    }
}

fn pages() -> Vec<(String, Page)> {
    let markdown = files().into_iter().filter(|(path, _)| path.ends_with(".md"));
    let pages: Vec<_> = markdown.map(|(path, text)| (path, Page::parse(&text))).collect();
    assert!(pages.iter().any(|(path, _)| path == "README.md"), "git lists no README");
    pages
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
    kept.to_lowercase().replace(' ', "-")
}

/// Whether `link`, followed from the file `from`, reaches a file or folder, and its heading if it names one.
fn leads_somewhere(from: &str, link: &str) -> bool {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let mut target = root().join(from);
    if !path.is_empty() {
        target.set_file_name(path);
    }
    let has_anchor = |text: String| Page::parse(&text).anchors.iter().any(|known| known == anchor);
    target.exists() && (anchor.is_empty() || fs::read_to_string(target).is_ok_and(has_anchor))
}

#[track_caller]
fn assert_none(complaint: &str, offenders: impl Iterator<Item = String>) {
    let offenders: Vec<_> = offenders.collect();
    assert!(offenders.is_empty(), "{complaint}:\n{}", offenders.join("\n"));
}

#[test]
fn every_page_with_rust_is_compiled() {
    let listed = include_str!("../src/lib.rs");
    let forgotten = pages().into_iter().filter_map(|(path, page)| {
        let has_rust = page.tags.iter().any(|tag| RUST.contains(&tag.as_str()));
        (has_rust && !listed.contains(&format!("\"{path}\""))).then_some(path)
    });
    assert_none("add these pages to tests/manual/src/lib.rs", forgotten);
}

#[test]
fn no_tag_hides_an_example_from_the_compiler() {
    let is_known = |tag: &str| RUST.contains(&tag) || OTHER_LANGUAGES.contains(&tag);
    let unknown = pages().into_iter().flat_map(|(path, page)| {
        let tags = page.tags.into_iter().filter(|tag| !is_known(tag));
        tags.map(move |tag| format!("{path}: {tag:?}"))
    });
    assert_none(&format!("tag these blocks as one of {RUST:?} or {OTHER_LANGUAGES:?}"), unknown);
}

#[test]
fn every_relative_link_leads_somewhere() {
    let mut broken = Vec::new();
    for (path, page) in pages() {
        let relative = page.links.iter().filter(|link| !link.contains("://"));
        let dead = relative.filter(|link| !leads_somewhere(&path, link));
        broken.extend(dead.map(|link| format!("{path}: {link}")));
    }
    assert_none("these links are broken", broken.into_iter());
}

#[test]
fn every_page_that_a_file_names_exists() {
    let is_in_path = |c: char| c.is_alphanumeric() || "/.-_#".contains(c);
    let mut missing = Vec::new();
    for (path, text) in files() {
        let words = text.split(|c| !is_in_path(c)).map(|word| word.trim_end_matches('.'));
        let named = words.filter(|word| word.starts_with("docs/"));
        let dead = named.filter(|page| !leads_somewhere("README.md", page));
        missing.extend(dead.map(|page| format!("{path}: {page}")));
    }
    assert_none("these do not exist", missing.into_iter());
}

#[test]
fn the_index_lists_every_page() {
    let index = Page::parse(include_str!("../../../docs/README.md"));
    let unlisted = pages().into_iter().filter_map(|(path, _)| {
        let link = path.strip_prefix("docs/")?;
        (link != "README.md" && !index.links.iter().any(|listed| listed == link)).then_some(path)
    });
    assert_none("add these pages to docs/README.md", unlisted);
}

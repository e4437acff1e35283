//! The manual's examples give what it says they do, and its links lead somewhere. `CANARY_TEST_PAGE` picks
//! the pages whose paths have that word.

use std::fs;
use std::path::{Path, PathBuf};

use canary_tests::manual::{NEED_PACKAGES, Reader};
use canary_tests::{Db, Engine, files_under, root};

canary_tests::on_every_engine!(the_examples_work_as_written);

/// Only these are tried without the extension too.
const FOR_THE_COMMAND_ALONE: [&str; 3] =
    ["docs/tutorial.md", "docs/guides/managed-postgres.md", "docs/guides/tracking.md"];

fn pages() -> Vec<PathBuf> {
    let word = std::env::var("CANARY_TEST_PAGE").unwrap_or_default();
    let mut pages = files_under(&root().join("docs"));
    pages.push(root().join("README.md"));
    pages.retain(|page| page.extension().is_some_and(|ending| ending == "md"));
    let in_repository = pages.iter().map(|page| page.strip_prefix(root()).unwrap().to_owned());
    in_repository.filter(|page| page.to_string_lossy().contains(&word)).collect()
}

fn the_examples_work_as_written(like: &Db) {
    let is_among = |page: &Path, pages: &[&str]| pages.iter().any(|own| page == Path::new(own));
    for page in pages().iter().filter(|page| !is_among(page, &NEED_PACKAGES)) {
        if like.engine == Engine::Plain && !is_among(page, &FOR_THE_COMMAND_ALONE) {
            continue;
        }
        let db = Db::new(like.engine);
        let mut reader = Reader::new(&db, &[&root().join("dist")]);
        reader.follow(page);
        let is_for_one_engine = page.ends_with("managed-postgres.md") && db.is_sqlite();
        assert!(
            reader.steps > 0 || !page.starts_with("docs/guides") || is_for_one_engine,
            "{page:?} has no example"
        );
    }
}

/// As GitHub makes them.
fn anchors(page: &str) -> Vec<String> {
    let prose = page.split("```").step_by(2).flat_map(str::lines);
    let headings = prose.filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let anchor = |heading: &str| {
        heading
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        let path = root().join(&page);
        let text = fs::read_to_string(&path).unwrap();
        let prose: String = text.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor =
                || anchors(&fs::read_to_string(&target).unwrap()).iter().any(|own| own == anchor);
            if !target.exists() || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

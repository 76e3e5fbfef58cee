//! No modules import each other in a circle.
//!
//! The children of each module are compared, taking a child with everything below it as one node. A name
//! belongs to the module that defines it, however it is re-exported. Unit tests may use anything.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The segments of a path. Those of a module start below its crate's root.
type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    /// Every path that it spells out, in a `use` or elsewhere.
    paths: Vec<Segments>,
    /// What each imported name stands for.
    imports: BTreeMap<String, Segments>,
    defines: BTreeSet<String>,
}

#[derive(Default)]
struct Crate(BTreeMap<Segments, Module>);

fn word(token: Option<&TokenTree>) -> Option<String> {
    if let TokenTree::Ident(word) = token? { Some(word.to_string()) } else { None }
}

fn is_mark(token: Option<&TokenTree>, mark: char) -> bool {
    matches!(token, Some(TokenTree::Punct(found)) if found.as_char() == mark)
}

impl Module {
    /// Reads the path or the `use` tree at the start of `tokens`, and returns how many it took.
    fn read_path(&mut self, mut path: Segments, tokens: &[TokenTree], is_import: bool) -> usize {
        let mut at = 0;
        while let Some(segment) = word(tokens.get(at)) {
            path.push(segment);
            if !(is_mark(tokens.get(at + 1), ':') && is_mark(tokens.get(at + 2), ':')) {
                break;
            }
            at += 3;
        }
        match tokens.get(at) {
            Some(TokenTree::Group(branches)) if is_import => {
                let branches: Vec<_> = branches.stream().into_iter().collect();
                for branch in branches.split(|token| is_mark(Some(token), ',')).filter(|it| !it.is_empty()) {
                    self.read_path(path.clone(), branch, true);
                }
                return at + 1;
            }
            last if is_import && is_mark(last, '*') => path.push("*".into()),
            _ => drop(path.pop_if(|last| last == "self")),
        }
        if is_import {
            let alias = word(tokens.get(at + 1)).and(word(tokens.get(at + 2)));
            self.imports.extend(alias.or(path.last().cloned()).map(|name| (name, path.clone())));
        }
        self.paths.push(path);
        at + 1
    }
}

impl Crate {
    fn read(source: &Path) -> Self {
        let mut found = Self::default();
        let root = ["lib.rs", "main.rs"].map(|name| source.join(name)).into_iter().find(|root| root.exists());
        found.read_file(source, &[], &root.unwrap_or_else(|| panic!("no crate in {}", source.display())));
        found
    }

    fn read_file(&mut self, source: &Path, module: &[String], file: &Path) {
        self.scan(source, module, std::fs::read_to_string(file).unwrap().parse().unwrap());
    }

    fn scan(&mut self, source: &Path, module: &[String], tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let own = self.0.entry(module.to_vec()).or_default();
            let next = word(tokens.get(at + 1));
            at += match (token, word(Some(token)).as_deref(), next) {
                (_, Some("mod"), Some(name)) if name == "tests" => 3,
                (_, Some("mod"), Some(name)) => {
                    let child = [module, &[name]].concat();
                    let folder = source.join(child.join("/"));
                    match &tokens[at + 2] {
                        TokenTree::Group(body) => self.scan(source, &child, body.stream()),
                        _ if folder.join("mod.rs").exists() => {
                            self.read_file(source, &child, &folder.join("mod.rs"))
                        }
                        _ => self.read_file(source, &child, &folder.with_extension("rs")),
                    }
                    3
                }
                (_, Some("use"), _) => 1 + own.read_path(Vec::new(), &tokens[at + 1..], true),
                (_, Some("fn" | "struct" | "enum" | "trait" | "type" | "const" | "static"), Some(name)) => {
                    own.defines.insert(name);
                    1
                }
                (_, Some(_), _) if is_mark(tokens.get(at + 1), ':') && is_mark(tokens.get(at + 2), ':') => {
                    own.read_path(Vec::new(), &tokens[at..], false)
                }
                // The path in `pub(in …)` grants access, and uses nothing.
                (TokenTree::Group(group), ..)
                    if group.delimiter() == Delimiter::Parenthesis
                        && word(group.stream().into_iter().next().as_ref()).as_deref() == Some("in") =>
                {
                    1
                }
                (TokenTree::Group(group), ..) => {
                    self.scan(source, module, group.stream());
                    1
                }
                _ => 1,
            };
        }
    }

    /// The module that defines what `path` means in `module`. A name from another crate counts as that
    /// of the module which imported it.
    fn resolve(&self, module: &[String], path: &[String], hops: usize) -> Segments {
        let (Some((first, rest)), Some(own), 0..8) = (path.split_first(), self.0.get(module), hops) else {
            return module.to_vec();
        };
        let child = [module, &path[..1]].concat();
        match (first.as_str(), own.imports.get(first)) {
            ("crate", _) => self.resolve(&[], rest, hops),
            ("self", _) => self.resolve(module, rest, hops),
            ("super", _) => self.resolve(&module[..module.len() - 1], rest, hops),
            _ if self.0.contains_key(&child) => self.resolve(&child, rest, hops),
            (name, Some(import)) if name != "*" => self.resolve(module, &[import, rest].concat(), hops + 1),
            _ => (own.paths.iter().filter(|path| path.last().is_some_and(|last| last == "*")))
                .map(|glob| [&glob[..glob.len() - 1], &path[..1]].concat())
                .map(|guess| self.resolve(module, &guess, hops + 1))
                .find(|from| from != module && self.0[from].defines.contains(first))
                .unwrap_or(module.to_vec()),
        }
    }

    /// Each import that is part of a circle, with an example.
    fn circular_imports(&self) -> Vec<String> {
        let mut edges: BTreeMap<(Segments, Segments), String> = BTreeMap::new();
        for (from, module) in &self.0 {
            for path in &module.paths {
                let to = self.resolve(from, path, 0);
                if let Some(fork) = from.iter().zip(&to).position(|(ours, theirs)| ours != theirs) {
                    let example = format!("{} uses {}", from.join("::"), path.join("::"));
                    edges.entry((from[..=fork].to_vec(), to[..=fork].to_vec())).or_insert(example);
                }
            }
        }
        let leads_back = |(from, to): &(Segments, Segments)| {
            let (mut frontier, mut seen) = (vec![to], BTreeSet::new());
            while let Some(node) = frontier.pop() {
                let onward = edges.keys().filter(|(start, _)| start == node).map(|(_, end)| end);
                frontier.extend(onward.filter(|end| seen.insert(*end)));
            }
            seen.contains(from)
        };
        let circular = edges.iter().filter(|(edge, _)| leads_back(edge));
        circular
            .map(|((from, to), why)| format!("{} -> {} ({why})", from.join("::"), to.join("::")))
            .collect()
    }
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut found = Vec::new();
    for (name, _) in crate::crates::MAY_USE {
        let source = drover_tests::repository().join(name).join("src");
        found.extend(Crate::read(&source).circular_imports().iter().map(|edge| format!("{name}: {edge}")));
    }
    assert!(found.is_empty(), "these imports go round in circles:\n{}", found.join("\n"));
}

#[test]
fn circle_is_found_through_a_re_export_and_a_grandchild() {
    let circles = |back: &str| {
        let source = format!(
            "pub use b::{{inner::B as Renamed}}; mod a {{ use crate::Renamed; pub fn a() {{}} }}
             mod b {{ pub mod inner {{ pub struct B; fn b() {{ {back} }} }} }}"
        );
        let mut found = Crate::default();
        found.scan(Path::new(""), &[], source.parse().unwrap());
        found.circular_imports().len()
    };
    assert_eq!((circles(""), circles("super::super::a::a()")), (0, 2));
}

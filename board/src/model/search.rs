//! What a search of the board finds.

use unicode_normalization::UnicodeNormalization;

use crate::{Spec, Task, TaskId};

/// Words, each of which must be in a task's title, body or command, in either case. `#12` also finds task 12.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Search {
    words: Vec<String>,
}

fn fold(text: &str) -> String {
    if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.nfc().flat_map(char::to_lowercase).collect()
    }
}

impl Search {
    pub fn new(typed: &str) -> Self {
        Self { words: fold(typed).split_whitespace().map(Into::into).collect() }
    }

    /// The task that it names, if it is one id.
    pub fn id(&self) -> Option<TaskId> {
        let [word] = &self.words[..] else { return None };
        word.strip_prefix('#')?.parse().ok()
    }

    /// The stretches of its words that read the same in JSON, and that any database can look for in either case. A task
    /// that lacks one is not found, unless it is the one named.
    pub fn ascii_parts(&self) -> Vec<String> {
        let is_other = |c: char| !c.is_ascii_graphic() || c == '"' || c == '\\';
        self.words
            .iter()
            // No database lowers `İ` to these two.
            .flat_map(|word| word.split("i\u{307}"))
            .flat_map(|word| word.split(is_other))
            .filter(|part| !part.is_empty())
            .map(Into::into)
            .collect()
    }

    /// Every three characters in a row of its words. The `text_of` a task has them all, if that is found by its text.
    pub fn trigrams(&self) -> impl Iterator<Item = &str> {
        self.words.iter().flat_map(|word| {
            let starts = word.char_indices().map(|(at, _)| at);
            starts.clone().zip(starts.chain([word.len()]).skip(3)).map(|(start, end)| &word[start..end])
        })
    }

    /// All of a task that is searched, in the form in which words are compared with it.
    pub fn text_of(spec: &Spec, body: &str) -> String {
        let command = spec.command.iter().flatten().map(String::as_str);
        Vec::from_iter([&spec.title, body].into_iter().chain(command).map(fold)).join("\n")
    }

    pub fn finds(&self, task: &Task, body: &str) -> bool {
        let text = Self::text_of(&task.spec, body);
        self.id() == Some(task.id) || self.words.iter().all(|word| text.contains(word))
    }

    /// Whether `text` has every word.
    pub fn is_in(&self, text: &str) -> bool {
        let text = fold(text);
        self.words.iter().all(|word| text.contains(word))
    }
}

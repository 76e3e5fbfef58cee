//! The rows of one publication, as a graph: their names, and whether they go round in a circle.

use std::collections::HashMap;

use crate::{After, Base, Code, Draft, Error, Result, is_numeric, limits, text};

/// The rows that have names.
pub(super) struct Rows<'a> {
    drafts: &'a [Draft],
    by_name: HashMap<&'a str, usize>,
}

/// Says which row `error` is about, if the draft came from a file.
pub fn in_row(draft: &Draft, error: Error) -> Error {
    match &draft.place {
        Some(place) => error.within(place),
        None => error,
    }
}

impl<'a> Rows<'a> {
    /// Checks that names are unique, that each one used is given, and that there is no cycle.
    pub fn check(drafts: &'a [Draft]) -> Result<Self> {
        let mut by_name = HashMap::new();
        for (index, draft) in drafts.iter().enumerate() {
            let Some(name) = draft.name.as_deref() else { continue };
            let refuse = |why: &str| {
                Err(in_row(draft, Code::InvalidInput.error(format!("the name {} {why}", text::quote(name)))))
            };
            limits::KEY.check(name.len()).map_err(|error| in_row(draft, error))?;
            if is_numeric(name) {
                return refuse("could be taken for a task's id; give it a letter");
            }
            if by_name.insert(name, index).is_some() {
                return refuse("is given to an earlier row too");
            }
        }
        let rows = Self { drafts, by_name };
        rows.refuse_cycles()?;
        Ok(rows)
    }

    /// The index of the row called `name`.
    pub fn index(&self, name: &str) -> Result<usize> {
        self.by_name.get(name).copied().ok_or_else(|| {
            let hint = text::suggest(name, self.drafts.iter().filter_map(|draft| draft.name.as_deref()));
            Code::InvalidInput.error(format!(
                "`after` or `base` names {}, but no row has that name; {hint}",
                text::quote(name)
            ))
        })
    }

    pub fn draft(&self, name: &str) -> Result<&Draft> {
        self.index(name).map(|row| &self.drafts[row])
    }

    /// A depth-first walk with its own stack, since a chain may be a million deep.
    fn refuse_cycles(&self) -> Result<()> {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            Never,
            OnPath,
            Finished,
        }
        let mut visits = vec![Visit::Never; self.drafts.len()];
        let edges = |row: usize| {
            let Draft { after, base, .. } = &self.drafts[row];
            after.iter().flatten().chain(base.as_ref().and_then(Base::after))
        };
        for start in 0..self.drafts.len() {
            if visits[start] == Visit::Finished {
                continue;
            }
            visits[start] = Visit::OnPath;
            let mut path = vec![(start, edges(start))];
            while let Some((row, rest)) = path.last_mut() {
                match rest.next() {
                    None => {
                        visits[*row] = Visit::Finished;
                        path.pop();
                    }
                    Some(After::Task(_)) => {}
                    Some(After::Row(name)) => {
                        let next = self.index(name).map_err(|error| in_row(&self.drafts[*row], error))?;
                        match visits[next] {
                            Visit::Finished => {}
                            Visit::OnPath => return Err(self.cycle(path.iter().map(|step| step.0), next)),
                            Visit::Never => {
                                visits[next] = Visit::OnPath;
                                path.push((next, edges(next)));
                            }
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn cycle(&self, path: impl Iterator<Item = usize>, start: usize) -> Error {
        let circle = path.skip_while(|&row| row != start).chain([start]);
        let mut names: Vec<String> =
            circle.map(|row| text::line(self.drafts[row].name.as_deref().unwrap_or("?"), 80)).collect();
        if names.len() > 21 {
            let hidden = names.len() - 20;
            names.splice(10..10 + hidden, [format!("({hidden} more)")]);
        }
        let message =
            format!("these rows wait for each other in a cycle: {}; remove one `after`", names.join(" -> "));
        in_row(&self.drafts[start], Code::Cycle.error(message))
    }
}

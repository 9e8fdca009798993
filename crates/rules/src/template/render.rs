//! Nodes and data to text, within fixed limits.

use std::{borrow::Cow, mem, slice};

use serde_json::Value;

use super::{Aliases, MAX_BYTES, MAX_STEPS, Node, Rendered, TooLarge};

pub(super) fn render(nodes: &[Node], layers: &[&Value], aliases: &Aliases) -> Result<Rendered, TooLarge> {
    let mut renderer = Renderer { stack: layers.to_vec(), output: Rendered::default(), steps: 0, bytes: 0 };
    renderer.nodes(nodes, aliases)?;
    Ok(renderer.output)
}

struct Renderer<'a> {
    stack: Vec<&'a Value>,
    output: Rendered,
    steps: usize,
    bytes: usize,
}

impl<'a> Renderer<'a> {
    fn nodes(&mut self, nodes: &[Node], aliases: &Aliases) -> Result<(), TooLarge> {
        nodes.iter().try_for_each(|node| self.node(node, aliases))
    }

    fn node(&mut self, node: &Node, aliases: &Aliases) -> Result<(), TooLarge> {
        match node {
            Node::Text(text) => {
                self.step(text.len())?;
                self.output.push_text(text);
                Ok(())
            }
            Node::Variable(path) => {
                self.step(0)?;
                match path.strip_prefix("$.").and_then(|name| aliases.get(name)) {
                    Some(alias) => self.nodes(&alias.0, &Aliases::new()),
                    None => self.value(&to_text(self.lookup(path))),
                }
            }
            Node::Section { path, inverted, body } => {
                self.step(0)?;
                let members = members(self.lookup(path));
                if *inverted {
                    return if members.is_empty() { self.nodes(body, aliases) } else { Ok(()) };
                }
                for member in members {
                    self.step(0)?;
                    self.stack.push(member);
                    self.nodes(body, aliases)?;
                    self.stack.pop();
                }
                Ok(())
            }
            Node::Members { list, field } => self.items(
                members(self.lookup(list))
                    .iter()
                    .map(|member| to_text(field.as_ref().map_or(member, |field| &member[field]))),
            ),
            Node::Split(body) => {
                let outer = mem::take(&mut self.output);
                self.nodes(body, aliases)?;
                let inner = mem::replace(&mut self.output, outer);
                let parts = inner.items().flat_map(|item| {
                    let item = item.trim_end();
                    item.strip_suffix(',').unwrap_or(item).split(',')
                });
                self.items(parts.map(|part| part.trim().into()))
            }
        }
    }

    fn items<'t>(&mut self, items: impl Iterator<Item = Cow<'t, str>>) -> Result<(), TooLarge> {
        self.step(0)?;
        for (index, item) in items.enumerate() {
            if index > 0 {
                self.output.end_item();
            }
            self.value(&item)?;
        }
        Ok(())
    }

    fn value(&mut self, text: &str) -> Result<(), TooLarge> {
        self.step(text.len())?;
        self.output.push_value(text);
        Ok(())
    }

    fn step(&mut self, bytes: usize) -> Result<(), TooLarge> {
        self.steps += 1;
        self.bytes += bytes;
        if self.steps > MAX_STEPS || self.bytes > MAX_BYTES { Err(TooLarge) } else { Ok(()) }
    }

    /// The value at `path` in the innermost layer that has one.
    fn lookup(&self, path: &str) -> &'a Value {
        let descend = |layer: &'a Value| match path {
            "." => Some(layer),
            _ => path.split('.').try_fold(layer, |value, key| match value {
                Value::Array(items) => items.get(key.parse::<usize>().ok()?),
                _ => value.get(key),
            }),
        };
        self.stack.iter().rev().copied().find_map(descend).unwrap_or(&Value::Null)
    }
}

/// What a section repeats over: a list's items, nothing for an empty or false value, or else the value.
fn members(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null | Value::Bool(false) => &[],
        Value::String(text) if text.is_empty() => &[],
        Value::Number(number) if number.as_i64() == Some(0) => &[],
        _ => slice::from_ref(value),
    }
}

fn to_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(to_text).collect::<Vec<_>>().join(",").into(),
        other => other.to_string().into(),
    }
}

//! Parses an expression, refuses what cannot work or cannot be bounded, and adds the metering calls.

use std::{mem, thread};

use cel::{
    IdedExpr, ParseErrors,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, SourceInfo, operators},
};
use regex_automata::meta::Regex;

use super::{
    ENV, Expression, MAX_BYTES, MAX_DEPTH, Variable,
    meter::{CHARGE, MATCHES},
};
use crate::fault::SyntaxError;

/// The generated parser takes up to 8 MiB at the deepest nesting, more than a worker thread has.
const PARSER_STACK_BYTES: usize = 64 << 20;
const MAX_REGEXES: usize = 16;
const MAX_REGEX_BYTES: usize = 1 << 20;

/// The functions on offer. `replace` and `join` are not: their output can be the product of their inputs.
#[rustfmt::skip]
const FUNCTIONS: &[&str] = &[
    "size", "contains", "startsWith", "endsWith", "lowerAscii", "upperAscii", "trim", "split", "substring",
    "bool", "double", "dyn", "int", "string", "type", "uint", "hasValue", "or", "orValue", "value",
    "cidr", "containsCIDR", "containsIP", "family", "ip", "isCIDR", "isIP", "isGlobalUnicast", "isLoopback",
];
const TYPES: &[&str] = &["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "uint"];

pub(super) fn compile(source: &str, variables: &[Variable]) -> Result<Expression, SyntaxError> {
    SyntaxError::refuse_longer(source, MAX_BYTES)?;
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(PARSER_STACK_BYTES);
        let parser = builder.spawn_scoped(scope, || compile_here(source, variables));
        let parser = parser
            .map_err(|error| SyntaxError::at(source, 0, format!("cannot start the parser: {error}")))?;
        parser.join().unwrap_or_else(|_| Err(SyntaxError::at(source, 0, "the parser cannot read this")))
    })
}

fn compile_here(source: &str, variables: &[Variable]) -> Result<Expression, SyntaxError> {
    let parser = ENV.parser().max_recursion_depth(MAX_DEPTH).error_recovery_limit(1);
    let (mut tree, info) = parser.parse_with_source_info(source).map_err(first_error)?;
    let mut compiler = Compiler { info, variables, locals: Vec::new(), regexes: Vec::new() };
    compiler.value(&mut tree, 0)?;
    Ok(Expression { tree, regexes: compiler.regexes.into() })
}

fn first_error(errors: ParseErrors) -> SyntaxError {
    let first = errors.errors.into_iter().min_by_key(|error| (error.pos.0 < 1, error.pos));
    let ((line, column), message) = first.map(|error| (error.pos, error.msg)).unwrap_or_default();
    SyntaxError { line: line.max(1).unsigned_abs(), column: column.max(1).unsigned_abs(), message }
}

struct Compiler<'a> {
    info: SourceInfo,
    variables: &'a [Variable],
    locals: Vec<String>,
    regexes: Vec<Regex>,
}

impl Compiler<'_> {
    /// Visits a node whose whole value is used, and charges for it if it was read rather than computed.
    fn value(&mut self, node: &mut IdedExpr, depth: u16) -> Result<(), SyntaxError> {
        self.visit(node, depth + 1)?;
        let is_read = match &node.expr {
            // A macro's accumulator only collects values that are already paid for.
            Expr::Ident(name) => !name.starts_with('@'),
            Expr::Literal(_) | Expr::Select(_) => true,
            Expr::Call(call) => is_access(call),
            _ => false,
        };
        if is_read {
            let call = CallExpr { func_name: CHARGE.into(), target: None, args: vec![mem::take(node)] };
            node.expr = Expr::Call(call);
        }
        Ok(())
    }

    fn visit(&mut self, node: &mut IdedExpr, depth: u16) -> Result<(), SyntaxError> {
        let id = node.id;
        if depth > MAX_DEPTH {
            return Err(self.error(id, format!("the expression nests deeper than {MAX_DEPTH}")));
        }
        match &mut node.expr {
            Expr::Literal(_) => Ok(()),
            Expr::Ident(name) => self.check_name(id, name),
            Expr::Select(select) => {
                self.check_field(id, &select.operand.expr, &select.field)?;
                self.visit(&mut select.operand, depth + 1)
            }
            Expr::Call(call) => self.call(id, call, depth),
            Expr::List(list) => list.elements.iter_mut().try_for_each(|item| self.value(item, depth)),
            Expr::Map(map) => map.entries.iter_mut().try_for_each(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => {
                    self.value(&mut entry.key, depth)?;
                    self.value(&mut entry.value, depth)
                }
                EntryExpr::StructField(_) => Err(self.error(id, "messages are not supported")),
            }),
            Expr::Comprehension(each) => {
                self.value(&mut each.iter_range, depth)?;
                self.locals.push(each.iter_var.clone());
                self.value(&mut each.loop_step, depth)?;
                self.locals.pop();
                Ok(())
            }
            Expr::Struct(_) | Expr::Unspecified => Err(self.error(id, "messages are not supported")),
        }
    }

    fn call(&mut self, id: u64, call: &mut CallExpr, depth: u16) -> Result<(), SyntaxError> {
        if call.func_name == "matches" {
            return self.precompile_regex(id, call, depth);
        }
        let name = call.func_name.as_str();
        let is_operator = name.contains(|c: char| c.is_ascii_punctuation() && !"_.".contains(c));
        if !is_operator && !FUNCTIONS.contains(&name) {
            return Err(self.error(id, format!("unknown function {name:?}")));
        }
        let is_access = is_access(call);
        let mut operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
        if is_access && let Some(container) = operands.next() {
            self.visit(container, depth + 1)?;
        }
        operands.try_for_each(|operand| self.value(operand, depth))
    }

    /// The library would compile the pattern again for every call, at a cost it does not limit.
    fn precompile_regex(&mut self, id: u64, call: &mut CallExpr, depth: u16) -> Result<(), SyntaxError> {
        call.args.splice(..0, call.target.take().map(|target| *target));
        let [text, IdedExpr { id: pattern_id, expr: Expr::Literal(argument) }] = &mut call.args[..] else {
            return Err(self.error(id, "matches() takes its regular expression as a string literal"));
        };
        self.value(text, depth)?;
        let index = self.add_regex(argument).map_err(|message| self.error(*pattern_id, message))?;
        *argument = LiteralValue::Int(index.into());
        call.func_name = MATCHES.into();
        Ok(())
    }

    fn add_regex(&mut self, pattern: &LiteralValue) -> Result<i64, String> {
        let LiteralValue::String(pattern) = pattern else { return Err("this is not a string".into()) };
        let index = i64::try_from(self.regexes.len()).ok().filter(|_| self.regexes.len() < MAX_REGEXES);
        let index = index.ok_or_else(|| format!("more than {MAX_REGEXES} regular expressions"))?;
        let config = Regex::config().nfa_size_limit(Some(MAX_REGEX_BYTES));
        let regex = Regex::builder().configure(config).build(pattern.inner()).map_err(|error| {
            error
                .syntax_error()
                .map_or_else(|| "this regular expression is too large".into(), ToString::to_string)
        })?;
        self.regexes.push(regex);
        Ok(index)
    }

    fn check_name(&self, id: u64, name: &str) -> Result<(), SyntaxError> {
        let known = self.variables.iter().map(|variable| variable.name).collect::<Vec<_>>();
        if name.starts_with('@') || self.is_local(name) || known.contains(&name) || TYPES.contains(&name) {
            return Ok(());
        }
        Err(self.error(id, format!("unknown name {name:?}: use {}", known.join(" or "))))
    }

    fn check_field(&self, id: u64, operand: &Expr, field: &str) -> Result<(), SyntaxError> {
        let Expr::Ident(name) = operand else { return Ok(()) };
        match self.variables.iter().find(|variable| variable.name == name && !self.is_local(name)) {
            Some(Variable { fields, .. }) if !fields.is_empty() && !fields.contains(&field) => {
                Err(self.error(id, format!("{name} has no field {field:?}: it has {}", fields.join(", "))))
            }
            _ => Ok(()),
        }
    }

    fn is_local(&self, name: &str) -> bool {
        self.locals.iter().any(|local| local == name)
    }

    fn error(&self, id: u64, message: impl Into<String>) -> SyntaxError {
        let (start, _) = self.info.offset_for(id).unwrap_or_default();
        SyntaxError::at(&self.info.source, start as usize, message)
    }
}

/// Whether the call picks a part of its first argument, of which only that part is then read.
fn is_access(call: &CallExpr) -> bool {
    [operators::INDEX, operators::OPT_INDEX, operators::OPT_SELECT].contains(&call.func_name.as_str())
}

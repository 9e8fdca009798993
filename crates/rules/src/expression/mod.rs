//! CEL conditions over JSON values: compiled once, checked for unknown names, and bounded in their work.
//!
//! Counting loop iterations is no bound, since a few of them can double a string until memory runs out.
//! So compiling wraps every value that an expression reads in a call that charges for its size, and admits
//! only functions whose work is linear in their arguments.

mod compile;
mod meter;
#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use cel::{
    Context, Env, ExecutionError, IdedExpr, RuntimeOptions,
    common::{
        types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString},
        value::{CowVal, Val},
    },
    context::VariableResolver,
    extensions,
};
pub use meter::Budget;
use regex_automata::meta::Regex;
use serde_json::Value;

use crate::fault::SyntaxError;

/// The longest expression.
pub const MAX_BYTES: usize = 4096;
/// How deep brackets and operators may nest.
pub const MAX_DEPTH: u16 = 24;
/// How many loop iterations one evaluation may make.
pub const MAX_ITERATIONS: u64 = 10_000;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_extension(extensions::strings).expect("the standard library leaves these names free");
    env.add_extension(extensions::network).expect("the standard library leaves these names free");
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    Arc::new(env)
});

/// A name that an expression may use.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub name: &'static str,
    /// The fields that may follow it after a dot, or none to allow any. `name['field']` is never checked.
    pub fields: &'static [&'static str],
}

/// A compiled condition.
#[derive(Clone, Debug)]
pub struct Expression {
    tree: IdedExpr,
    regexes: Arc<[Regex]>,
}

/// Why an evaluation gave no answer. It never quotes a value, since findings can hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvaluationError {
    #[error("the expression takes too much work")]
    TooCostly,
    #[error("the expression gives something other than true or false")]
    NotBoolean,
    #[error("a field that the expression reads is absent: test for it with has()")]
    AbsentField,
    #[error("the expression failed: {0}")]
    Failed(String),
}

impl Expression {
    pub fn compile(source: &str, variables: &[Variable]) -> Result<Self, SyntaxError> {
        compile::compile(source, variables)
    }

    pub fn holds(&self, inputs: &Inputs, budget: &mut Budget) -> Result<bool, EvaluationError> {
        let mut context = Context::with_env(Arc::clone(&ENV));
        context.set_variable_resolver(inputs);
        match budget.spend_on(self, &mut context)? {
            cel::Value::Bool(verdict) => Ok(verdict),
            _ => Err(EvaluationError::NotBoolean),
        }
    }
}

impl From<ExecutionError> for EvaluationError {
    fn from(error: ExecutionError) -> Self {
        Self::Failed(match error {
            ExecutionError::Interrupted | ExecutionError::IterationBudgetExceeded { .. } => {
                return Self::TooCostly;
            }
            ExecutionError::NoSuchKey(_) => return Self::AbsentField,
            ExecutionError::NoSuchOverload(overload) => overload.to_string(),
            ExecutionError::FunctionError { function, .. } => format!("{function}() refused its argument"),
            ExecutionError::IndexOutOfBounds(_) => "an index is out of bounds".into(),
            ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => {
                "division by zero".into()
            }
            ExecutionError::Overflow(..) => "a number overflowed".into(),
            _ => "an operator got a value of the wrong type".into(),
        })
    }
}

/// The values of the variables, converted once for any number of expressions. Strings are borrowed.
pub struct Inputs<'v>(Vec<(&'static str, Box<dyn Val + 'v>)>);

impl<'v> Inputs<'v> {
    pub fn new(values: impl IntoIterator<Item = (Variable, &'v Value)>) -> Self {
        Self(values.into_iter().map(|(variable, value)| (variable.name, convert(value))).collect())
    }
}

impl VariableResolver for Inputs<'_> {
    fn resolve<'b>(&'b self, variable: &str) -> Option<CowVal<'b, 'b>> {
        let (_, value) = self.0.iter().find(|(name, _)| *name == variable)?;
        Some(CowVal::Borrowed(value.as_ref()))
    }
}

fn convert<'v>(value: &'v Value) -> Box<dyn Val + 'v> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(value) => Box::new(CelBool::from(*value)),
        Value::Number(number) => match number.as_i64() {
            Some(integer) => Box::new(CelInt::from(integer)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(items) => Box::new(CelList::from(items.iter().map(convert).collect::<Vec<_>>())),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| (CelMapKey::from(key.as_str()), convert(value)));
            Box::new(CelMap::from(fields.collect::<HashMap<_, _>>()))
        }
    }
}

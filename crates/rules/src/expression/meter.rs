//! Charges an evaluation for the values it reads, and stops it when its budget is spent.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use cel::{
    Context, ExecutionError, FunctionContext,
    common::{
        types::{CelBool, CelBytes, CelInt, CelList, CelMap, CelOptional, CelString},
        value::{CowVal, Val},
    },
};
use regex_automata::meta::Regex;

use super::{EvaluationError, Expression};

/// `CHARGE(value)` gives the value. No source text can spell these names.
pub(super) const CHARGE: &str = "@charge";
/// `MATCHES(text, n)` applies the expression's nth regular expression.
pub(super) const MATCHES: &str = "@matches";

const BYTES_PER_UNIT: usize = 32;
/// A search costs at worst the text's length times the automaton's size.
const REGEX_BYTES_PER_UNIT: usize = 16 * 1024;

/// The work that an expression may still do. Reading a value costs a unit, and so do 32 bytes of text.
///
/// Kept from one evaluation to the next, it allows a rare costly input while the total stays linear in the
/// number of inputs.
#[derive(Clone, Debug)]
pub struct Budget(usize);

impl Default for Budget {
    fn default() -> Self {
        Self(Self::FULL)
    }
}

impl Budget {
    /// The most that one evaluation can spend.
    pub const FULL: usize = 100_000;
    /// What each evaluation adds back.
    pub const REFILL: usize = 1_000;

    pub(super) fn spend_on(
        &mut self,
        expression: &Expression,
        context: &mut Context,
    ) -> Result<cel::Value, EvaluationError> {
        let meter = Meter(Arc::new(AtomicUsize::new(Self::FULL.min(self.0 + Self::REFILL))));
        let (charging, matching, regexes) = (meter.clone(), meter.clone(), Arc::clone(&expression.regexes));
        define(context, CHARGE, Box::new(move |call| charging.pass_through(call)));
        define(context, MATCHES, Box::new(move |call| matching.search(call, &regexes)));
        let result = context.resolve(&expression.tree);
        self.0 = meter.0.load(Relaxed);
        if self.0 == 0 { Err(EvaluationError::TooCostly) } else { Ok(result?) }
    }
}

type Outcome<'a, 'v> = Result<CowVal<'a, 'v>, ExecutionError>;
type Function = Box<dyn for<'a, 'v> Fn(&mut FunctionContext<'a, 'v>) -> Outcome<'a, 'v> + Send + Sync>;

fn define(context: &mut Context, name: &str, function: Function) {
    context.add_function(name, function).expect("no library uses this name");
}

#[derive(Clone)]
struct Meter(Arc<AtomicUsize>);

impl Meter {
    fn charge(&self, units: usize) -> Result<(), ExecutionError> {
        let left = self.0.load(Relaxed).saturating_sub(units);
        self.0.store(left, Relaxed);
        if left == 0 { Err(ExecutionError::Interrupted) } else { Ok(()) }
    }

    fn charge_for(&self, value: &dyn Val) -> Result<(), ExecutionError> {
        self.charge(1)?;
        if let Some(text) = value.downcast_ref::<CelString>() {
            self.charge(text.inner().len() / BYTES_PER_UNIT)
        } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
            self.charge(bytes.inner().len() / BYTES_PER_UNIT)
        } else if let Some(list) = value.downcast_ref::<CelList>() {
            list.inner().iter().try_for_each(|item| self.charge_for(item.as_ref()))
        } else if let Some(map) = value.downcast_ref::<CelMap>() {
            map.inner().iter().try_for_each(|(key, item)| {
                self.charge_for(key.inner())?;
                self.charge_for(item.as_ref())
            })
        } else {
            let inner = value.downcast_ref::<CelOptional>().and_then(CelOptional::inner);
            inner.map_or(Ok(()), |inner| self.charge_for(inner))
        }
    }

    fn pass_through<'a, 'v>(&self, call: &mut FunctionContext<'a, 'v>) -> Outcome<'a, 'v> {
        let value = call.args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
        self.charge_for(value.as_ref())?;
        Ok(value)
    }

    fn search<'a, 'v>(&self, call: &FunctionContext<'a, 'v>, regexes: &[Regex]) -> Outcome<'a, 'v> {
        let arguments = || {
            let text = call.args.first()?.downcast_ref::<CelString>()?.inner();
            let index = *call.args.get(1)?.downcast_ref::<CelInt>()?.inner();
            Some((text, regexes.get(usize::try_from(index).ok()?)?))
        };
        let (text, regex) =
            arguments().ok_or_else(|| ExecutionError::function_error("matches", "not a string"))?;
        self.charge(text.len().saturating_mul(regex.memory_usage()) / REGEX_BYTES_PER_UNIT)?;
        Ok(CowVal::owned(CelBool::from(regex.is_match(text))))
    }
}

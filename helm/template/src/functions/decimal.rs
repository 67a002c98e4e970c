//! Sprig's arithmetic on floats, which is done in decimal so that `addf 0.1 0.2` is `0.3`.

use num_bigint::{BigInt, Sign};

use super::numbers::to_float;
use super::{Context, Function, Outcome, function, variadic};
use crate::value::Param::Whole;
use crate::value::Value;

/// A quotient is rounded to this many places.
const QUOTIENT_PLACES: i64 = 16;

pub(super) const FUNCTIONS: &[Function] = &[
    function("add1f", &[Whole], |context, args| {
        fold(context, &[args[0].clone(), Value::Int(1)], Decimal::add)
    }),
    variadic("addf", &[], Whole, |context, args| {
        fold(context, args, Decimal::add)
    }),
    variadic("subf", &[Whole], Whole, |context, args| {
        fold(context, args, Decimal::subtract)
    }),
    variadic("mulf", &[Whole], Whole, |context, args| {
        fold(context, args, Decimal::multiply)
    }),
    variadic("divf", &[Whole], Whole, |context, args| {
        fold(context, args, Decimal::divide)
    }),
];

/// `digits` times ten to the `exponent`.
struct Decimal {
    digits: BigInt,
    exponent: i64,
}

fn fold(
    context: &mut Context<'_>,
    args: &[Value],
    operation: fn(Decimal, Decimal) -> Outcome<Decimal>,
) -> Outcome {
    let mut result = Decimal::of(args.first().unwrap_or(&Value::Nil))?;
    for operand in args.iter().skip(1) {
        result = operation(result, Decimal::of(operand)?)?;
        context
            .budget
            .spend(usize::try_from(result.digits.bits()).unwrap_or(usize::MAX))?;
    }
    Ok(Value::Float(
        format!("{}e{}", result.digits, result.exponent)
            .parse()
            .unwrap_or_default(),
    ))
}

#[expect(
    clippy::unnecessary_wraps,
    reason = "all four operations are passed as one type of function"
)]
impl Decimal {
    /// The shortest decimal that reads back as the same float.
    fn of(value: &Value) -> Outcome<Self> {
        let float = to_float(value);
        let text = format!("{float:e}");
        let (mantissa, exponent) = text
            .split_once('e')
            .ok_or_else(|| format!("Cannot create a Decimal from {:?}", Value::Float(float)))?;
        let places = mantissa
            .split_once('.')
            .map_or(0, |(_, fraction)| fraction.len());
        Ok(Self {
            digits: mantissa.replace('.', "").parse().unwrap_or_default(),
            exponent: exponent.parse::<i64>().unwrap_or_default()
                - i64::try_from(places).unwrap_or_default(),
        })
    }

    /// The digits of the same number with `exponent`, which is not above its own.
    fn digits_at(self, exponent: i64) -> BigInt {
        self.digits
            * BigInt::from(10).pow((self.exponent - exponent).try_into().unwrap_or_default())
    }

    fn add(self, other: Self) -> Outcome<Self> {
        let exponent = self.exponent.min(other.exponent);
        Ok(Self {
            digits: self.digits_at(exponent) + other.digits_at(exponent),
            exponent,
        })
    }

    fn subtract(self, other: Self) -> Outcome<Self> {
        self.add(Self {
            digits: -other.digits,
            ..other
        })
    }

    fn multiply(self, other: Self) -> Outcome<Self> {
        Ok(Self {
            digits: self.digits * other.digits,
            exponent: self.exponent + other.exponent,
        })
    }

    /// Halves are rounded away from zero.
    fn divide(mut self, other: Self) -> Outcome<Self> {
        if other.digits.sign() == Sign::NoSign {
            return Err("decimal division by 0".to_owned());
        }
        self.exponent += QUOTIENT_PLACES;
        let common = self.exponent.min(other.exponent);
        let (dividend_sign, dividend) = self.digits_at(common).into_parts();
        let (divisor_sign, divisor) = other.digits_at(common).into_parts();
        let rounded = (dividend * 2_u8 + &divisor) / (divisor * 2_u8);
        Ok(Self {
            digits: BigInt::from_biguint(dividend_sign * divisor_sign, rounded),
            exponent: -QUOTIENT_PLACES,
        })
    }
}

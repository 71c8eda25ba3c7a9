//! Clojure's numbers. One that JSON cannot hold exactly becomes a string, spelled in one way.

use std::borrow::Cow;

/// A decimal that would need more zeros than this keeps an exponent.
const ZEROS_MAX: u64 = 30;

/// Returns `None` if `token` is not a number.
pub fn to_json(token: &str) -> Option<Cow<'_, str>> {
    let sign = if token.starts_with('-') { "-" } else { "" };
    let body = token.strip_prefix(['+', '-']).unwrap_or(token);
    if token.len() < 19 && is_digits(token) && !token.starts_with('0') || token == "0" {
        return Some(token.into());
    }
    let json = if let Some((numerator, denominator)) = body.split_once('/') {
        ratio(sign, numerator, denominator)?
    } else if let Some((radix, digits)) = split_radix(body) {
        integer(sign, &in_base_ten(digits, radix)?)
    } else if let Some(body) = body.strip_suffix('M') {
        decimal(sign, body)?
    } else {
        // Adding zero makes -0.0 and 0.0 alike.
        match token.parse::<f64>().ok()? + 0.0 {
            f64::INFINITY => "\"##Inf\"".into(),
            f64::NEG_INFINITY => "\"##-Inf\"".into(),
            double => serde_json::Value::from(double).to_string(),
        }
    };
    Some(json.into())
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns the radix and the digits, or `None` if `body` is not written as an integer.
fn split_radix(body: &str) -> Option<(u32, &str)> {
    // This comes before the suffix N is stripped, since N is a digit in a high radix.
    if let Some((radix, digits)) = body.split_once(['r', 'R']) {
        return Some((radix.parse().ok().filter(|radix| (2..=36).contains(radix))?, digits));
    }
    let body = body.strip_suffix('N').unwrap_or(body);
    match body.strip_prefix("0x").or_else(|| body.strip_prefix("0X")) {
        Some(digits) => Some((16, digits)),
        None => is_digits(body).then_some((if body.starts_with('0') { 8 } else { 10 }, body)),
    }
}

/// Clojure prints only in base ten, so only that base needs any number of digits.
fn in_base_ten(digits: &str, radix: u32) -> Option<String> {
    match radix {
        10 => is_digits(digits).then(|| digits.into()),
        _ => u128::from_str_radix(digits, radix).ok().map(|number| number.to_string()),
    }
}

fn integer(sign: &str, digits: &str) -> String {
    let number = match digits.trim_start_matches('0') {
        "" => "0".into(),
        digits => format!("{sign}{digits}"),
    };
    let fits = number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok();
    if fits { number } else { format!("\"{number}N\"") }
}

fn ratio(sign: &str, numerator: &str, denominator: &str) -> Option<String> {
    if !is_digits(numerator) || !is_digits(denominator) {
        return None;
    }
    let (Ok(above), Ok(below)) = (numerator.parse::<u128>(), denominator.parse::<u128>()) else {
        // Clojure prints a ratio in its lowest terms.
        return Some(format!("\"{sign}{numerator}/{denominator}\""));
    };
    let (mut divisor, mut remainder) = (above, below);
    while remainder != 0 {
        (divisor, remainder) = (remainder, divisor % remainder);
    }
    match below.checked_div(divisor)? {
        0 => None,
        1 => Some(integer(sign, &(above / divisor).to_string())),
        below => Some(format!("\"{sign}{}/{below}\"", above / divisor)),
    }
}

/// A whole decimal becomes an integer, since SQL drivers give sums and balances as decimals.
fn decimal(sign: &str, body: &str) -> Option<String> {
    let (mantissa, exponent) = body.split_once(['e', 'E']).unwrap_or((body, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = Some([whole, fraction].concat()).filter(|all| is_digits(all))?;
    let trailing_zeros = all.len() - all.trim_end_matches('0').len();
    let exponent = i64::from(exponent.parse::<i32>().ok()?);
    let exponent = exponent + trailing_zeros as i64 - fraction.len() as i64;
    let (digits, places) = (all.trim_matches('0'), exponent.unsigned_abs() as usize);
    Some(if digits.is_empty() {
        "0".into()
    } else if exponent.unsigned_abs() > ZEROS_MAX {
        format!("\"{sign}{digits}E{exponent}M\"")
    } else if exponent >= 0 {
        integer(sign, &[digits, &"0".repeat(places)].concat())
    } else {
        let padded = format!("{digits:0>width$}", width = places + 1);
        let (whole, fraction) = padded.split_at(padded.len() - places);
        format!("\"{sign}{whole}.{fraction}M\"")
    })
}

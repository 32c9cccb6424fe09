//! Who a caller is: tokens, what stands in for them in a browser, and Unix accounts.

mod accounts;
mod sign_ins;
mod tokens;

pub use self::{
    accounts::Accounts,
    sign_ins::{SignIn, SignIns},
    tokens::{Tokens, new_secret},
};

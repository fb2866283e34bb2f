//! Opens a numdip store and looks numbers up.

//! What C is told of Fortran.

// BSON's type bytes.

export const DOUBLE = 0x01;
export const STRING = 0x02;
export const DOCUMENT = 0x03;
export const ARRAY = 0x04;
export const BINARY = 0x05;
export const UNDEFINED = 0x06;
export const OBJECT_ID = 0x07;
export const BOOLEAN = 0x08;
export const DATE = 0x09;
export const NULL = 0x0a;
export const REGEX = 0x0b;
export const POINTER = 0x0c;
export const CODE = 0x0d;
export const SYMBOL = 0x0e;
export const SCOPED_CODE = 0x0f;
export const INT32 = 0x10;
export const TIMESTAMP = 0x11;
export const INT64 = 0x12;
export const DECIMAL = 0x13;
export const MAX_KEY = 0x7f;
export const MIN_KEY = 0xff;

// Between map and reduce a number must stay the kind of JavaScript value that it was, and BSON
// has too few types for that. These flags, added to a number's type, appear in the shuffle alone.

/** An ordinary number, which came from no document. */
export const PLAIN = 0x20;
/** A wrapper such as NumberLong. */
export const WRAPPED = 0x40;
/** A BigInt. */
export const BIG = 0x80;

export const MAX_DEPTH = 200;

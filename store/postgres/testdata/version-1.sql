-- A database of format 1, which every later release must open. Never change it.
CREATE SCHEMA tyke;
CREATE TABLE tyke.tyke_rows (key bytea PRIMARY KEY, value bytea NOT NULL);
INSERT INTO tyke.tyke_rows VALUES
	('\377v', '1'),
	('app:counter:0', '\00141'),
	('app:text', '\001kept'),
	-- A set that is packed in its head.
	('app:members', '\003\002\002m1\000\002m2\000'),
	-- A list with a row for each element.
	('app:queue', '\014\000\002\000'),
	('\377r\011app:queue\000\000\000\000i\200\000\000\000\000\000\000\000', '7'),
	('\377r\011app:queue\000\000\000\000i\200\000\000\000\000\000\000\001', '8');

CREATE TABLE ticket_roll (last int PRIMARY KEY);
INSERT INTO ticket_roll VALUES (0);

CREATE FUNCTION take_ticket() RETURNS int LANGUAGE sql
AS 'UPDATE ticket_roll SET last = last + 1 RETURNING last';

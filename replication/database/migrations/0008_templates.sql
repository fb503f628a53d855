-- +goose Up
-- +goose StatementBegin

-- A template is an id with {column} in it. {{ and }} stand for the braces themselves.
CREATE FUNCTION roskva.template_parts(p_template text) RETURNS TABLE (n bigint, literal text, column_name text)
LANGUAGE sql IMMUTABLE AS $$
    SELECT n, coalesce(left(part[1], 1), part[3]), part[2]
    FROM regexp_matches(p_template, '(\{\{|\}\})|\{([^{}]+)\}|([^{}]+)', 'g') WITH ORDINALITY m (part, n);
$$;

CREATE FUNCTION roskva.template_literal(p_text text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN replace(replace(p_text, '{', '{{'), '}', '}}');

-- The LIKE pattern of every id that the template can make.
CREATE FUNCTION roskva.template_pattern(p_template text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT string_agg(coalesce(regexp_replace(literal, '([\\%_])', '\\\1', 'g'), '%'), '' ORDER BY n)
    FROM roskva.template_parts(p_template);
$$;

CREATE FUNCTION roskva.template_patterns(p_templates text[]) RETURNS text[] LANGUAGE sql IMMUTABLE
RETURN ARRAY(SELECT roskva.template_pattern(template) FROM unnest(p_templates) template);

-- The SQL that makes the id from a row, whose columns have p_prefix before them; it gives NULL if one of them is.
-- format() uses each type's own output. A cast to text could run a function of the table's owner as Roskva's role.
CREATE FUNCTION roskva.template_sql(p_template text, p_prefix text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN columns IS NULL THEN format('format(%L)', form)
                ELSE format('CASE num_nulls(%s) WHEN 0 THEN format(%L, %1$s) END', columns, form) END
    FROM (SELECT string_agg(coalesce(replace(literal, '%', '%%'), '%s'), '' ORDER BY n) AS form,
                 string_agg(p_prefix || quote_ident(column_name), ', ' ORDER BY n) AS columns
          FROM roskva.template_parts(p_template)) t;
$$;

CREATE VIEW roskva.columns AS
SELECT attrelid::regclass AS relation, attname::text AS name, attnum, atttypid FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped;

-- Returns a template as it is, unless it is malformed.
CREATE FUNCTION roskva.well_formed(p_table regclass, p_template text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF p_template IS NULL OR p_template !~ '^(\{\{|\}\}|\{[^{}]+\}|[^{}])+$' OR p_template ~ '^_|[\u0001-\u001f\u007f-\u009f]'
       OR octet_length(p_template) > 500 THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%L is no template for %s', left(p_template, 80), p_table),
            HINT = 'Write an id with columns in braces, such as orders/{id}, and double a brace that is meant as it stands. '
                   'A template has up to 500 bytes and no control character, and does not start with _.';
    END IF;
    RETURN p_template;
END $$;

-- Refuses a template that is malformed or names no column of the table. Returns it with the columns' exact names.
CREATE FUNCTION roskva.check_template(p_table regclass, p_template text) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    part    record;
    matches text[];
    exact   text := '';
BEGIN
    FOR part IN SELECT * FROM roskva.template_parts(roskva.well_formed(p_table, p_template)) ORDER BY n LOOP
        IF part.literal IS NOT NULL THEN
            exact := exact || roskva.template_literal(part.literal);
            CONTINUE;
        END IF;
        matches := ARRAY(SELECT name FROM roskva.columns WHERE relation = p_table AND lower(name) = lower(btrim(part.column_name, ' "')));
        IF part.column_name = ANY (SELECT name FROM roskva.columns WHERE relation = p_table) THEN
            matches := ARRAY[part.column_name];
        END IF;
        IF cardinality(matches) <> 1 THEN
            RAISE undefined_column USING
                MESSAGE = format('%s has no column "%s", which the template %s names', p_table, part.column_name, p_template),
                HINT = 'Use one of: ' || (SELECT string_agg(name, ', ' ORDER BY attnum) FROM roskva.columns WHERE relation = p_table) || '.';
        END IF;
        exact := exact || '{' || matches[1] || '}';
    END LOOP;
    RETURN exact;
END $$;

-- TABLE/{primary key}, with the schema before the table unless that is public. NULL if there is no key.
CREATE FUNCTION roskva.default_template(p_table regclass) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT roskva.template_literal(concat_ws('.', nullif(s.nspname, 'public'), t.relname)) || string_agg('/{' || c.name || '}', '' ORDER BY k.n)
    FROM pg_class t JOIN pg_namespace s ON s.oid = t.relnamespace
    JOIN pg_constraint p ON p.conrelid = t.oid AND p.contype = 'p'
    CROSS JOIN unnest(p.conkey) WITH ORDINALITY k (attnum, n)
    JOIN roskva.columns c ON c.relation = t.oid AND c.attnum = k.attnum
    WHERE t.oid = p_table GROUP BY s.nspname, t.relname;
$$;

-- The way that a trigger takes when its own code no longer fits the table. A column whose type has changed still
-- gives its ids. A template whose column is gone gives its pattern, so that all who may be concerned are told.
CREATE FUNCTION roskva.touch_slowly(p_templates text[], p_old record, p_new record, OUT ids text[], OUT patterns text[])
LANGUAGE plpgsql AS $$
DECLARE
    template text;
    id       text;
BEGIN
    FOREACH template IN ARRAY p_templates LOOP
        BEGIN
            -- The names are unqualified, since r.name would call a function of that name if there is no such column.
            FOR id IN EXECUTE format('SELECT %s FROM (SELECT ($1).* UNION ALL SELECT ($2).*) "{row}"', roskva.template_sql(template, ''))
                      USING p_old, p_new LOOP
                ids := ids || id;
            END LOOP;
        EXCEPTION WHEN OTHERS THEN
            patterns := patterns || roskva.template_pattern(template);
        END;
    END LOOP;
END $$;

-- All that the text of a value, or the reading of it, depends on.
CREATE VIEW roskva.pinned (name, value) AS VALUES
    ('TimeZone', 'UTC'), ('DateStyle', 'ISO, YMD'), ('IntervalStyle', 'iso_8601'), ('bytea_output', 'hex'),
    ('extra_float_digits', '1'), ('lc_monetary', 'C'), ('quote_all_identifiers', 'off'), ('array_nulls', 'on'), ('xmloption', 'content');

-- The same as clauses of a function.
CREATE FUNCTION roskva.pinned_settings() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT 'SET search_path = pg_catalog, pg_temp ' || string_agg(format('SET %s = %L', name, value), ' ') FROM roskva.pinned;
$$;

-- Refuses a session that may not put a trigger on the table. It is for functions that run as Roskva's role, where
-- current_user is no longer the caller.
CREATE FUNCTION roskva.check_caller(p_table regclass) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    caller name := coalesce(nullif(current_setting('role'), 'none'), session_user);
BEGIN
    IF (pg_has_role(caller, current_user, 'MEMBER') OR has_table_privilege(caller, p_table, 'TRIGGER')) IS NOT TRUE THEN
        RAISE insufficient_privilege USING MESSAGE = format('the role %I may not put a trigger on %s', caller, p_table),
            HINT = format('As its owner, run: GRANT TRIGGER ON %s TO %I', p_table, caller);
    END IF;
END $$;

-- Returns the trigger function for the templates, which it makes if need be. That runs as Roskva's role, so that the
-- application's roles need no grant, and does nothing but append: a touch, or for a replicated table the row with its
-- ids. Its first two lines are the record of the tracking. Its name comes from its text, so no caller can change one
-- that is in use. A template may name a column that is missing, since a region takes the primary's as they are.
CREATE FUNCTION roskva.toucher(p_table regclass, p_templates text[], p_replicates boolean) RETURNS regproc
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
    templates text[] := ARRAY(SELECT roskva.well_formed(p_table, template) FROM unnest(p_templates) template);
    -- The insert stands outside the block that catches errors, so that it starts no subtransaction with an id of its own.
    body text := format($body$-- %s
-- %s
DECLARE
    ids text[]; olds text[]; patterns text[];
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        %s;
    ELSIF lower(current_setting('roskva.quiet', true)) IN ('on', 'true', 'yes', '1') THEN
        NULL;
    ELSE
        BEGIN
            ids := ARRAY[%s];
            olds := ARRAY[%s];
            IF ids <> olds THEN
                ids := ids || olds;
            END IF;
        EXCEPTION WHEN OTHERS THEN
            SELECT * INTO ids, patterns FROM roskva.touch_slowly(%L, OLD, NEW);
        END;
    END IF;
    %s;
    RETURN NULL;
END$body$, to_json(templates), CASE WHEN p_replicates THEN 'replicates' ELSE 'signals' END,
        CASE WHEN p_replicates THEN 'PERFORM roskva.refuse_truncate(TG_RELID)' ELSE format(
            $s$patterns := CASE WHEN lower(current_setting('roskva.quiet', true)) IN ('on', 'true', 'yes', '1') THEN NULL ELSE %L::text[] END$s$,
            roskva.template_patterns(templates)) END,
        (SELECT string_agg(roskva.template_sql(template, 'NEW.'), ', ') FROM unnest(templates) template),
        (SELECT string_agg(roskva.template_sql(template, 'OLD.'), ', ') FROM unnest(templates) template), templates,
        CASE WHEN p_replicates THEN roskva.logging_sql(p_table)
             ELSE 'IF ids IS NOT NULL OR patterns IS NOT NULL THEN INSERT INTO roskva.touches (ids, patterns) VALUES (ids, patterns); END IF' END);
    settings text := 'SET search_path = pg_catalog, pg_temp';
    name     text;
BEGIN
    PERFORM roskva.check_caller(p_table);
    -- An id must not depend on the writer's session. Each setting costs time, so only such types pay for them.
    IF EXISTS (SELECT FROM unnest(templates) template, roskva.template_parts(template) part
               LEFT JOIN roskva.columns c ON c.relation = p_table AND c.name = part.column_name LEFT JOIN pg_type t ON t.oid = c.atttypid
               WHERE part.column_name IS NOT NULL
                 AND (t.typcategory IN ('S', 'E', 'B') OR t.typname IN ('int2', 'int4', 'int8', 'numeric', 'uuid')) IS NOT TRUE) THEN
        settings := roskva.pinned_settings();
    END IF;
    name := 'roskva.touch_' || left(encode(sha256(convert_to(p_table::text || settings || body, 'UTF8')), 'hex'), 24);
    IF to_regproc(name) IS NULL THEN
        EXECUTE format('CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER %s AS %L', name, settings, body);
        -- Whoever adds a partition needs this right, which a database's default privileges may withhold.
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', name);
    END IF;
    RETURN name::regproc;
END $$;

-- +goose StatementEnd

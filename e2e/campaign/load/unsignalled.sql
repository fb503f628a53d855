-- Whether any change of a row is yet to give its ids a version: it is a touch, or a logged row that is not collected.
SELECT EXISTS (SELECT FROM roskva.touches) OR EXISTS (
    SELECT FROM roskva.epoch e LEFT JOIN roskva.collector c USING (epoch) WHERE e.ours AND (c.epoch IS NULL OR EXISTS (
        SELECT FROM roskva.log WHERE epoch = e.epoch AND kind = 'row' AND NOT pg_visible_in_snapshot(origin_xid, c.collected))))

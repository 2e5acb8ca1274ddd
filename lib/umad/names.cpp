// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Names of classes, methods, attributes and statuses. Programs print these and scripts match
// them, so they are spelt as in libibumad, slips included.
#include <infiniband/umad_cm.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>
#include <infiniband/umad_str.h>

#include <span>

namespace {

struct Name {
    unsigned value;
    const char *text;
};

constexpr const char *unknown = "<unknown>";

constexpr Name classes[] = {
    {UMAD_CLASS_SUBN_LID_ROUTED, "Subn"},
    {UMAD_CLASS_SUBN_ADM, "SubnAdm"},
    {UMAD_CLASS_PERF_MGMT, "Perf"},
    {UMAD_CLASS_BM, "BM"},
    {UMAD_CLASS_DEVICE_MGMT, "DevMgt"},
    {UMAD_CLASS_CM, "ComMgt"},
    {UMAD_CLASS_SNMP, "SNMP"},
    {UMAD_CLASS_DEVICE_ADM, "DevAdm"},
    {UMAD_CLASS_BOOT_MGMT, "BootMgt"},
    {UMAD_CLASS_BIS, "BIS"},
    {UMAD_CLASS_CONG_MGMT, "CongestionManagment"},
    {UMAD_CLASS_SUBN_DIRECTED_ROUTE, "Subn"},
};

constexpr Name common_methods[] = {
    {UMAD_METHOD_GET, "Get"},          {UMAD_METHOD_SET, "Set"},
    {UMAD_METHOD_SEND, "Send"},        {UMAD_METHOD_TRAP, "Trap"},
    {UMAD_METHOD_REPORT, "Report"},    {UMAD_METHOD_TRAP_REPRESS, "TrapRepress"},
    {UMAD_METHOD_GET_RESP, "GetResp"}, {UMAD_METHOD_REPORT_RESP, "ReportResp"},
};

constexpr Name sa_methods[] = {
    {UMAD_SA_METHOD_GET_TABLE, "GetTable"},
    {UMAD_SA_METHOD_GET_TRACE_TABLE, "GetTraceTable"},
    {UMAD_SA_METHOD_GET_MULTI, "GetMulti"},
    {UMAD_SA_METHOD_DELETE, "Delete"},
    {UMAD_SA_METHOD_GET_TABLE_RESP, "GetTableResp"},
    {UMAD_SA_METHOD_GET_MULTI_RESP, "GetMultiResp"},
    {UMAD_SA_METHOD_DELETE_RESP, "DeleteResp"},
};

constexpr Name invalid_fields[] = {
    {UMAD_STATUS_BAD_VERSION, "Bad Version"},
    {UMAD_STATUS_METHOD_NOT_SUPPORTED, "Method not supported"},
    {UMAD_STATUS_ATTR_NOT_SUPPORTED, "Method/Attribute combo not supported"},
    {UMAD_STATUS_INVALID_ATTR_VALUE, "Invalid attribute/modifier field"},
};

constexpr Name sa_statuses[] = {
    {UMAD_SA_STATUS_SUCCESS, "Success"},
    {UMAD_SA_STATUS_NO_RESOURCES, "No Resources"},
    {UMAD_SA_STATUS_REQ_INVALID, "Request Invalid"},
    {UMAD_SA_STATUS_NO_RECORDS, "No Records"},
    {UMAD_SA_STATUS_TOO_MANY_RECORDS, "Too Many Records"},
    {UMAD_SA_STATUS_INVALID_GID, "Invalid GID"},
    {UMAD_SA_STATUS_INSUF_COMPS, "Insufficient Components"},
    {UMAD_SA_STATUS_REQ_DENIED, "Request Denied"},
    {UMAD_SA_STATUS_PRI_SUGGESTED, "Priority Suggested"},
};

constexpr Name common_attributes[] = {
    {UMAD_ATTR_CLASS_PORT_INFO, "Class Port Info"},
    {UMAD_ATTR_NOTICE, "Notice"},
    {UMAD_ATTR_INFORM_INFO, "Inform Info"},
};

constexpr Name sm_attributes[] = {
    {UMAD_SM_ATTR_NODE_DESC, "NodeDescription"},
    {UMAD_SM_ATTR_NODE_INFO, "NodeInfo"},
    {UMAD_SM_ATTR_SWITCH_INFO, "SwitchInfo"},
    {UMAD_SM_ATTR_GUID_INFO, "GUIDInfo"},
    {UMAD_SM_ATTR_PORT_INFO, "PortInfo"},
    {UMAD_SM_ATTR_PKEY_TABLE, "P_KeyTable"},
    {UMAD_SM_ATTR_SLVL_TABLE, "SLtoVLMappingTable"},
    {UMAD_SM_ATTR_VL_ARB_TABLE, "VLArbitrationTable"},
    {UMAD_SM_ATTR_LINEAR_FT, "LinearForwardingTable"},
    {UMAD_SM_ATTR_RANDOM_FT, "RandomForwardingTable"},
    {UMAD_SM_ATTR_MCAST_FT, "MulticastForwardingTable"},
    {UMAD_SM_ATTR_LINK_SPD_WIDTH_TABLE, "LinkSpeedWidthPairsTable"},
    {UMAD_SM_ATTR_VENDOR_MADS_TABLE, "VendorSpecificMadsTable"},
    {UMAD_SM_ATTR_HIERARCHY_INFO, "HierarchyInfo"},
    {UMAD_SM_ATTR_SM_INFO, "SMInfo"},
    {UMAD_SM_ATTR_VENDOR_DIAG, "VendorDiag"},
    {UMAD_SM_ATTR_LED_INFO, "LedInfo"},
    {UMAD_SM_ATTR_CABLE_INFO, "CableInfo"},
    {UMAD_SM_ATTR_PORT_INFO_EXT, "PortInfoExtended"},
};

constexpr Name sa_attributes[] = {
    {UMAD_SA_ATTR_NODE_REC, "NodeRecord"},
    {UMAD_SA_ATTR_PORT_INFO_REC, "PortInfoRecord"},
    {UMAD_SA_ATTR_SLVL_REC, "SLtoVLMappingTableRecord"},
    {UMAD_SA_ATTR_SWITCH_INFO_REC, "SwitchInfoRecord"},
    {UMAD_SA_ATTR_LINEAR_FT_REC, "LinearForwardingTableRecord"},
    {UMAD_SA_ATTR_RANDOM_FT_REC, "RandomForwardingTableRecord"},
    {UMAD_SA_ATTR_MCAST_FT_REC, "MulticastForwardingTableRecord"},
    {UMAD_SA_ATTR_SM_INFO_REC, "SMInfoRecord"},
    {UMAD_SA_ATTR_LINK_SPD_WIDTH_TABLE_REC, "LinkSpeedWidthPairsTableRecord"},
    {UMAD_SA_ATTR_LINK_REC, "LinkRecord"},
    {UMAD_SA_ATTR_GUID_INFO_REC, "GuidInfoRecord"},
    {UMAD_SA_ATTR_SERVICE_REC, "ServiceRecord"},
    {UMAD_SA_ATTR_PKEY_TABLE_REC, "P_KeyTableRecord"},
    {UMAD_SA_ATTR_PATH_REC, "PathRecord"},
    {UMAD_SA_ATTR_VL_ARB_REC, "VLArbitrationTableRecord"},
    {UMAD_SA_ATTR_MCMEMBER_REC, "MCMemberRecord"},
    {UMAD_SA_ATTR_TRACE_REC, "TraceRecord"},
    {UMAD_SA_ATTR_MULTI_PATH_REC, "MultiPathRecord"},
    {UMAD_SA_ATTR_SERVICE_ASSOC_REC, "ServiceAssociationRecord"},
    {UMAD_SA_ATTR_HIERARCHY_INFO_REC, "HierarchyInfoRecord"},
    {UMAD_SA_ATTR_CABLE_INFO_REC, "CableInfoRecord"},
    {UMAD_SA_ATTR_PORT_INFO_EXT_REC, "PortInfoExtendedRecord"},
    {UMAD_SA_ATTR_INFORM_INFO_REC, "InformInfoRecord"},
};

constexpr Name cm_attributes[] = {
    {UMAD_CM_ATTR_REQ, "ConnectRequest"},
    {UMAD_CM_ATTR_MRA, "MsgRcptAck"},
    {UMAD_CM_ATTR_REJ, "ConnectReject"},
    {UMAD_CM_ATTR_REP, "ConnectReply"},
    {UMAD_CM_ATTR_RTU, "ReadyToUse"},
    {UMAD_CM_ATTR_DREQ, "DisconnectRequest"},
    {UMAD_CM_ATTR_DREP, "DisconnectReply"},
    {UMAD_CM_ATTR_SIDR_REQ, "ServiceIDResReq"},
    {UMAD_CM_ATTR_SIDR_REP, "ServiceIDResReqResp"},
    {UMAD_CM_ATTR_LAP, "LoadAlternatePath"},
    {UMAD_CM_ATTR_APR, "AlternatePathResponse"},
    {UMAD_CM_ATTR_SAP, "SuggestAlternatePath"},
    {UMAD_CM_ATTR_SPR, "SuggestPathResponse"},
};

const char *find(std::span<const Name> names, unsigned value, const char *otherwise)
{
    for (const Name &name : names)
        if (name.value == value)
            return name.text;
    return otherwise;
}

std::span<const Name> attributes_of(uint8_t mgmt_class)
{
    switch (mgmt_class) {
    case UMAD_CLASS_SUBN_LID_ROUTED:
    case UMAD_CLASS_SUBN_DIRECTED_ROUTE:
        return sm_attributes;
    case UMAD_CLASS_SUBN_ADM:
        return sa_attributes;
    case UMAD_CLASS_CM:
        return cm_attributes;
    default:
        return {};
    }
}

const char *class_range(uint8_t mgmt_class)
{
    if (mgmt_class < UMAD_CLASS_VENDOR_RANGE1_START || mgmt_class > UMAD_CLASS_VENDOR_RANGE2_END)
        return unknown;
    if (mgmt_class >= UMAD_CLASS_APPLICATION_START && mgmt_class <= UMAD_CLASS_APPLICATION_END)
        return "Application";
    return "Vendor";
}

} // namespace

const char *umad_class_str(uint8_t mgmt_class)
{
    return find(classes, mgmt_class, class_range(mgmt_class));
}

const char *umad_method_str(uint8_t mgmt_class, uint8_t method)
{
    const char *common = find(common_methods, method, "<unknown");

    return mgmt_class == UMAD_CLASS_SUBN_ADM ? find(sa_methods, method, common) : common;
}

const char *umad_attribute_str(uint8_t mgmt_class, __be16 attr_id)
{
    const uint16_t id = be16toh(attr_id);

    return find(attributes_of(mgmt_class), id, find(common_attributes, id, unknown));
}

const char *umad_common_mad_status_str(__be16 status)
{
    const uint16_t bits = be16toh(status);

    if (bits & UMAD_STATUS_BUSY)
        return "Busy";
    if (bits & UMAD_STATUS_REDIRECT)
        return "Redirection required";
    return find(invalid_fields, bits & UMAD_STATUS_INVALID_FIELD_MASK, "Success");
}

const char *umad_sa_mad_status_str(__be16 status)
{
    return find(sa_statuses, be16toh(status) >> 8, "Undefined Error");
}
